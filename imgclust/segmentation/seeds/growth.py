"""Growing seeds into labels: weigh the claims, give each patch to the likeliest, and tidy what is left."""

from pathlib import Path
from typing import Any

import numpy as np

from imgclust._threads import thread_map
from imgclust.points.perceptron import Perceptron, load_perceptron, log_odds
from imgclust.segmentation.grouping.graph import FACES
from imgclust.segmentation.grouping.merge import join
from imgclust.segmentation.seeds.claims import NOTHING, Claims, Seeded, make_claims
from imgclust.segmentation.seeds.evidence import FirstLook, SecondLook
from imgclust.segmentation.seeds.mesh import COLOURED, SPREAD, Mesh, Regions
from imgclust.segmentation.seeds.sowing import count_seeds, on_several_slices, surround_nuclei
from imgclust.segmentation.tiled.blocks import Box, extent
from imgclust.segmentation.tiled.packed import unpack

HIGHEST_SEED = 2**30  # which leaves int32 room for the other regions
RULES = 3  # one for the first look, and then one for each second look
HOPELESS, WINNING = -4.5, -0.5  # log odds
TRUST = 1.5  # the log odds added within an object that no other value disputes
BATCH = 16_384  # claims whose terms are held at once
# What is left of a region is shared out too if it is under this many times what was taken: of an object that holds
# seeds, and of any other region.
REST, CRUMB = 2.0, 0.15
NIBBLE = 0.05  # a value gives back what it took of a region without seeds, if that is under this much of both
ORGAN_REACH, OVERREACH = 1.0, 3.0  # in SDs of the strokes' places, and the log odds lost for each SD beyond that
GROUND_PATCHES, GROUND_STEP = 4, 0.5  # the least stroke that stands for the background, and its most step, in noise


def fitted_rules() -> list[Perceptron]:
    return [load_perceptron(Path(__file__).with_name(f"rule{number}.npz")) for number in range(RULES)]


def check_seeds(seeds: Any, shape: tuple[int, ...]) -> np.ndarray:
    seeds = np.asarray(seeds)
    if seeds.shape != shape:
        raise ValueError(f"the seeds have shape {seeds.shape}, but the image has {shape}")
    whole = seeds.dtype.kind in "bui" or (seeds.dtype.kind == "f" and (seeds == np.floor(seeds)).all())
    if not whole or seeds.min() < 0 or float(seeds.max()) > HIGHEST_SEED:
        raise ValueError(f"seeds must be whole numbers from 1 to {HIGHEST_SEED:,}, and 0 where nothing is marked")
    return seeds


def grow_seeds(mesh: Mesh, regions: Regions, seeds: np.ndarray) -> np.ndarray:
    """The labels of every pixel."""
    seeded, names = count_seeds(mesh, seeds)
    labels = regions.labels
    if len(names):
        owners = find_owners(mesh, regions, seeded, on_several_slices(seeds, names))
        rest = _number_the_rest(mesh, labels, owners)
        labels = np.where(owners != NOTHING, names[owners], (rest + int(seeds.max())) * (rest > 0))
    result = np.empty(seeds.shape, np.int32)

    def paint(block: tuple[Box, bytes, int, int]) -> None:
        box, data, start, stop = block
        patches = unpack(data, extent(box))
        result[box] = np.insert(labels[start:stop], 0, 0).astype(np.int32)[patches]
        np.copyto(result[box], seeds[box], "unsafe", (seeds[box] != 0) & (patches > 0))

    thread_map(paint, zip(mesh.plan.grid.boxes().values(), mesh.maps, mesh.starts, mesh.starts[1:], strict=False))
    return result


def find_owners(mesh: Mesh, regions: Regions, seeded: Seeded, organs: np.ndarray) -> np.ndarray:
    """The number of the value that wins each patch, or NOTHING. `organs` marks those seeded on several slices."""
    starts, nuclei = surround_nuclei(mesh, regions.labels, seeded)
    parts = _joined(mesh, regions.labels)  # the background has many
    owners = np.full(len(parts), NOTHING)
    if mesh.plan.drawn:  # no border is in doubt, so seeds just share the regions that they are in
        claims = make_claims(mesh, starts)
        _share_out(owners, np.ones(len(parts), bool), claims, parts, starts.patches, starts.values)
    else:
        first = FirstLook(mesh, regions, starts, nuclei)
        claims, (second, odds) = first.claims, weigh(first, organs, fitted_rules())
        winners = np.flatnonzero(odds + TRUST * _alone(regions.labels, starts, second) > WINNING)
        winners = winners[np.argsort(odds[winners], kind="stable")]
        owners[second.patches[winners]] = second.values[winners]
    by_share = np.argsort(seeded.shares, kind="stable")
    owners[seeded.patches[by_share]] = seeded.values[by_share]
    _drop_strays(mesh, owners, seeded)
    _return_nibbles(mesh, owners, parts, starts)
    held = np.flatnonzero(owners != NOTHING)
    crumbs = _crumbs(mesh, owners, parts, starts.patches[regions.labels[starts.patches] > 0])
    _share_out(owners, crumbs, claims, parts, held, owners[held])
    _drop_strays(mesh, owners, seeded)
    _flood(mesh, owners, crumbs, parts)
    _extend_ground(mesh, owners, regions.labels == 0, seeded, nuclei)
    return owners


def first_odds(first: FirstLook, rule: Perceptron) -> np.ndarray:
    every = np.arange(len(first.claims.patches))
    batches = np.split(every, every[BATCH::BATCH])
    return np.concatenate(thread_map(lambda batch: log_odds(rule, first.terms(batch).T), batches))


def hopeful(first: FirstLook, odds: np.ndarray) -> np.ndarray:
    """The claims that are worth a second look: fewer are given up in the object that holds their seed."""
    own, seeded = first.regions.labels[first.claims.patches], first.regions.labels[first.origins]
    return np.flatnonzero((odds > HOPELESS - 2 * ((own == seeded) & (own > 0))) | (first.claims.parents == NOTHING))


def weigh(first: FirstLook, organs: np.ndarray, rules: list[Perceptron]) -> tuple[SecondLook, np.ndarray]:
    """The claims that have any hope, and their log odds."""
    doubts = _overreach(first, organs)
    odds = first_odds(first, rules[0]) - doubts
    kept = hopeful(first, odds)
    second, odds = SecondLook(first, kept), odds[kept]
    for rule in rules[1:]:
        odds = log_odds(rule, second.terms(odds).T) - doubts[kept]
    return second, odds


def _overreach(first: FirstLook, organs: np.ndarray) -> np.ndarray:
    """Strokes on several slices show an organ's size, so claims that lie far beyond them lose log odds."""
    rows = np.flatnonzero(organs[first.claims.values])
    centres, doubts = first.mesh.centres, np.zeros(len(first.origins), np.float32)
    distances = np.linalg.norm(centres[first.claims.patches[rows]] - centres[first.origins[rows]], axis=1)
    doubts[rows] = OVERREACH * np.maximum(distances / first.spreads[first.claims.values[rows]] - ORGAN_REACH, 0)
    return doubts


def _alone(labels: np.ndarray, seeded: Seeded, claims: SecondLook) -> np.ndarray:
    """Mark the claims to an object in which their value has seeds, and no other value has."""
    keys = np.unique(_keys(labels[seeded.patches], seeded.values))
    alone = (keys >> 32 > 0) & (np.bincount(keys >> 32)[keys >> 32] == 1)
    return np.isin(_keys(labels[claims.patches], claims.values), keys[alone])


def _joined(mesh: Mesh, *kinds: np.ndarray) -> np.ndarray:
    """Number the connected sets of patches that agree in all of these."""
    a, b = mesh.graph.ends.T
    return join(mesh.graph.ends[np.all([each[a] == each[b] for each in kinds], 0)], len(mesh.sizes))[0]


def _keys(parts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return parts.astype(np.int64) << 32 | values


def _share_out(
    owners: np.ndarray, wanted: np.ndarray, claims: Claims, parts: np.ndarray, held: np.ndarray, holders: np.ndarray
) -> None:
    """Give each wanted patch to its cheapest claim among the values that hold a patch in its part."""
    patches, values = (each[wanted[claims.patches]][::-1] for each in (claims.patches, claims.values))
    able = np.isin(_keys(parts[patches], values), _keys(parts[held], holders))
    owners[patches[able]] = values[able]


def _drop_strays(mesh: Mesh, owners: np.ndarray, seeded: Seeded) -> None:
    """A value keeps only what it reaches from its seeds."""
    islands = _joined(mesh, owners)
    sown = np.zeros(len(owners), bool)
    sown[seeded.patches] = True
    a, b = np.concatenate(
        [mesh.graph.ends[sown[mesh.graph.ends[:, 0]]], mesh.graph.ends[sown[mesh.graph.ends[:, 1]], ::-1]]
    ).T
    beside = b[np.isin(_keys(a, owners[b]), _keys(seeded.patches, seeded.values))]  # of a patch that two values seeded
    owners[~np.isin(islands, islands[np.concatenate([seeded.patches, beside])])] = NOTHING


def _flood(mesh: Mesh, owners: np.ndarray, crumbs: np.ndarray, parts: np.ndarray) -> None:
    """Crumbs that their cheapest claim could not reach go to the nearest owner in their part."""
    ends = mesh.graph.ends[(crumbs & (owners == NOTHING))[mesh.graph.ends].any(1)]
    ends = ends[parts[ends[:, 0]] == parts[ends[:, 1]]]
    a, b = np.concatenate([ends, ends[:, ::-1]]).T
    while (front := (owners[a] == NOTHING) & (owners[b] != NOTHING)).any():
        owners[a[front]] = owners[b[front]]


def _return_nibbles(mesh: Mesh, owners: np.ndarray, parts: np.ndarray, seeded: Seeded) -> None:
    held = np.flatnonzero(owners != NOTHING)
    taken = np.bincount(parts[held], mesh.sizes[held])[parts[held]]
    wholes = np.bincount(parts, mesh.sizes)[parts[held]], np.bincount(owners[held], mesh.sizes[held])[owners[held]]
    owners[held[(taken < NIBBLE * np.minimum(*wholes)) & ~np.isin(parts[held], parts[seeded.patches])]] = NOTHING


def _crumbs(mesh: Mesh, owners: np.ndarray, parts: np.ndarray, sown: np.ndarray) -> np.ndarray:
    """Mark the leftovers that are too small to be regions of their own. `sown` are the seeded patches of objects."""
    free = owners == NOTHING
    leftovers = _joined(mesh, parts, free)
    holders = np.bincount(np.unique(_keys(parts[~free], owners[~free])) >> 32, minlength=len(parts))
    largest = np.bincount(parts, mesh.sizes * ~free, len(parts))
    largest *= np.where(np.bincount(parts[sown], minlength=len(parts)), REST, CRUMB)
    return free & (np.bincount(leftovers, mesh.sizes)[leftovers] < (largest / np.maximum(holders, 1))[parts])


def _extend_ground(mesh: Mesh, owners: np.ndarray, bare: np.ndarray, seeded: Seeded, nuclei: np.ndarray) -> None:
    """Strokes that fence objects off from the background stand for all of it, as long as they look like it."""
    counts = np.bincount(seeded.values, bare[seeded.patches] * (1 - seeded.shares / 2)) * ~nuclei
    value = counts.argmax()
    if len(counts) < 2 or counts[value] < max(GROUND_PATCHES / 2, 2 * (counts.sum() - counts[value])):
        return
    free, own = bare & (owners == NOTHING), bare & (owners == value)
    ends = mesh.graph.ends
    outline = own[ends].any(1) & free[ends].any(1)
    if outline.any():
        pairs, faces = ends[outline], mesh.graph.borders[outline, FACES]
        inner, outer = (np.average(mesh.looks[pairs[each[pairs]], :COLOURED], 0, faces) for each in (own, free))
        noise = np.exp(np.median(mesh.looks[pairs, SPREAD]) / 0.3)
        if np.linalg.norm(np.delete(inner - outer, 1)) > GROUND_STEP * noise:
            return
        owners[free] = value


def _number_the_rest(mesh: Mesh, labels: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """From 1, the regions that no value won. One that lost patches may have come apart. The background stays 0."""
    free = (owners == NOTHING) & (labels > 0)
    bitten = np.isin(labels, labels[owners != NOTHING])
    rest = np.zeros(len(labels), np.int64)
    rest[free] = np.unique(_keys(labels, _joined(mesh, labels, free) * bitten)[free], return_inverse=True)[1] + 1
    return rest
