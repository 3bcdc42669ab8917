"""Growing seeds into labels: weigh the claims, give each patch to the likeliest, and tidy what is left."""

from typing import Any

import numpy as np

from imgclust.segmentation.seeds.claims import NOTHING, Seeded, make_claims
from imgclust.segmentation.seeds.evidence import FirstLook, SecondLook
from imgclust.segmentation.seeds.mesh import Mesh, Regions
from imgclust.segmentation.seeds.sowing import count_seeds, on_several_slices, surround_nuclei
from imgclust.segmentation.seeds.tidying import extend_ground, joined, number_the_rest, pair_keys, share_out, tidy
from imgclust.segmentation.seeds.weighing import fitted_rules, weigh
from imgclust.segmentation.tiled.blocks import Box, extent
from imgclust.segmentation.tiled.packed import unpack
from imgclust.threads import thread_map

HIGHEST_SEED = 2**30  # which leaves int32 room for the other regions
WINNING = -0.25  # log odds
TRUST = 1.5  # the log odds added within an object that no other value disputes
TRESPASS, ORGAN_TRESPASS = 4.0, 1.0  # those lost, in a volume, in a region where the value has no seeds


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
        rest = number_the_rest(mesh, labels, owners)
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
    owners = np.full(len(mesh.sizes), NOTHING)
    if mesh.plan.drawn:  # no border is in doubt, so seeds just share the regions that they are in
        claims, parts = make_claims(mesh, starts), joined(mesh, regions.labels)
        share_out(owners, np.ones(len(parts), bool), claims, parts, starts.patches, starts.values)
    else:
        first = FirstLook(mesh, regions, starts, nuclei)
        claims, (second, odds) = first.claims, weigh(first, organs, fitted_rules())
        if len(mesh.plan.grid.axes) == 3:  # an object has so many neighbours that some always look like it
            sown = pair_keys(regions.labels[starts.patches], starts.values)
            abroad = ~np.isin(pair_keys(regions.labels[second.patches], second.values), sown) & ~nuclei[second.values]
            odds = odds - abroad * np.where(organs[second.values], ORGAN_TRESPASS, TRESPASS)
        winners = np.flatnonzero(odds + TRUST * _alone(regions.labels, starts, second) > WINNING)
        winners = winners[np.argsort(odds[winners], kind="stable")]
        owners[second.patches[winners]] = second.values[winners]
    tidy(mesh, regions.labels, owners, claims, seeded, starts)
    extend_ground(mesh, owners, regions.labels == 0, seeded, nuclei)
    return owners


def _alone(labels: np.ndarray, seeded: Seeded, claims: SecondLook) -> np.ndarray:
    """Mark the claims to an object in which their value has seeds, and no other value has."""
    keys = np.unique(pair_keys(labels[seeded.patches], seeded.values))
    alone = (keys >> 32 > 0) & (np.bincount(keys >> 32)[keys >> 32] == 1)
    return np.isin(pair_keys(labels[claims.patches], claims.values), keys[alone])
