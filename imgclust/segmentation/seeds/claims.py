"""Each patch is claimed by the two values whose seeds reach it most cheaply. Only those two are ever weighed for it."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.segmentation.seeds.mesh import GRAIN, Mesh

# A step of a path costs its wall, its change of look, and its length, the more so where it is unlike the seed.
CHANGE, LENGTH = 1.0, 0.06
NOTHING = -1


class Seeded(NamedTuple):
    """A row for each patch and value that has seeds in it."""

    patches: np.ndarray
    values: np.ndarray  # numbered from 0
    shares: np.ndarray  # of the patch's pixels


class Claims(NamedTuple):
    """By rising cost. Each is the end of a path from a seed."""

    patches: np.ndarray
    values: np.ndarray
    costs: np.ndarray
    seeds: np.ndarray  # the row of `Seeded` at which the path starts
    parents: np.ndarray  # the claim before it on the path,
    borders: np.ndarray  # and the border crossed from there; NOTHING at a seed


def make_claims(mesh: Mesh, seeded: Seeded) -> Claims:
    slots = np.full((4, 2 * len(mesh.sizes)), NOTHING, np.int32)
    costs = np.full(slots.shape[1], np.inf, np.float32)
    ways = mesh.first, mesh.neighbours, mesh.borders, mesh.lengths, mesh.walls
    order = _spread(ways, mesh.looks, seeded.patches.astype(np.int32), seeded.values.astype(np.int32), slots, costs)
    values, seeds, parents, borders = slots[:, order]
    return Claims(order >> 1, values, costs[order], seeds, parents, borders)


@inline
def _gap(looks: np.ndarray, a: int, b: int) -> float:
    total = np.float32(0)
    for column in range(GRAIN):
        total += (looks[a, column] - looks[b, column]) ** 2
    return math.sqrt(total)


@inline
def _slot_for(values: np.ndarray, costs: np.ndarray, patch: int, value: int) -> int:
    """The one of a patch's two slots that holds this value, or else the dearer."""
    if values[2 * patch] == value or values[2 * patch + 1] == value:
        return 2 * patch + (values[2 * patch] != value)
    return 2 * patch + (costs[2 * patch + 1] > costs[2 * patch])


@kernel
def _spread(
    ways: tuple, looks: np.ndarray, sources: np.ndarray, sown: np.ndarray, slots: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Dijkstra's search with two slots for each patch. Returns the slots in the order in which they were settled."""
    first, neighbours, crossed, lengths, walls = ways
    values, seeds, parents, borders = slots[0], slots[1], slots[2], slots[3]
    order, settled, count = np.empty(len(costs), np.int32), np.zeros(len(costs), np.bool_), 0
    heap = [np.int64(0)][:0]  # a cost's bits, which sort as it does, and then the slot
    for seed in range(len(sources)):
        slot = _slot_for(values, costs, np.int64(sources[seed]), sown[seed])
        if costs[slot] > 0:
            values[slot], seeds[slot], costs[slot] = sown[seed], seed, 0
            heapq.heappush(heap, np.int64(slot))
    while heap:
        here = heapq.heappop(heap) & 0xFFFFFFFF
        if settled[here]:
            continue
        order[count], settled[here], patch = here, True, here >> 1
        for entry in range(first[patch], first[patch + 1]):
            other, border = np.int64(neighbours[entry]), crossed[entry]
            slot = _slot_for(values, costs, other, values[here])
            if costs[here] + walls[border] >= costs[slot]:
                continue
            unlike = _gap(looks, np.int64(sources[seeds[here]]), other)
            step = walls[border] + CHANGE * _gap(looks, patch, other) + lengths[border] * (LENGTH + unlike)
            cost = np.float32(costs[here] + step)
            if cost < costs[slot]:
                values[slot], seeds[slot], parents[slot], borders[slot] = values[here], seeds[here], count, border
                costs[slot] = cost
                heapq.heappush(heap, np.int64(np.float32(cost).view(np.int32)) << 32 | slot)
        count += 1
    return order[:count]


@kernel
def along_paths(parents: np.ndarray, steps: np.ndarray, summed: int) -> None:
    """Turn each claim's row into totals over its path: sums in the first `summed` columns, and maxima in the rest."""
    for claim in range(len(parents)):
        if parents[claim] != NOTHING:
            for column in range(steps.shape[1]):
                own, before = steps[claim, column], steps[parents[claim], column]
                steps[claim, column] = own + before if column < summed else max(own, before)


def rivals_of(patches: np.ndarray) -> np.ndarray:
    """For each claim, the other one on its patch, or NOTHING."""
    claims = np.arange(len(patches))
    return np.bincount(patches, claims + 1).astype(np.int64)[patches] - claims - 2


def link_claims(mesh: Mesh, patches: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of claims that one value has on neighbouring patches, and the border between each pair."""
    slots = np.full((2, len(mesh.sizes)), NOTHING, np.int32)
    claims = np.arange(len(patches))
    slots[(rivals_of(patches) > claims).astype(int), patches] = claims
    near = np.flatnonzero((slots[0] != NOTHING)[mesh.graph.ends].all(1))
    pairs, borders = [], []
    for a in slots[:, mesh.graph.ends[near, 0]]:
        for b in slots[:, mesh.graph.ends[near, 1]]:
            linked = (a != NOTHING) & (b != NOTHING) & (values[a] == values[b])
            pairs.append(np.column_stack([a[linked], b[linked]]))
            borders.append(near[linked])
    return np.concatenate(pairs), np.concatenate(borders)
