"""From an image of seeds to the patches that each value starts from."""

import math

import numpy as np

from imgclust.segmentation.grouping.graph import PIXELS
from imgclust.segmentation.seeds.claims import NOTHING, Seeded
from imgclust.segmentation.seeds.evidence import Groups
from imgclust.segmentation.seeds.mesh import LIGHT, SPREAD, Mesh
from imgclust.segmentation.tiled.blocks import extent
from imgclust.segmentation.tiled.packed import unpack

ORGAN_SLICES = 3
SOLID = 0.6  # a nucleus fills this much of its patches, on average,
STRAGGLE = 1.5  # and its radius is at most this many times that of a ball of its size
LARGEST_CELL = 6.0  # in widths of its nucleus
CLEAR_SHARE, CLEAR_GRAINS = 0.12, 1.0  # a cell's step from the background, beside its nucleus's step and the noise


def count_seeds(mesh: Mesh, seeds: np.ndarray) -> tuple[Seeded, np.ndarray]:
    """The seeded patches, and the value that each number in them stands for. Pixels that are left out do not count."""
    found = [np.zeros((2, 0), np.int64)]
    for box, data, start in zip(mesh.plan.grid.boxes().values(), mesh.maps, mesh.starts, strict=False):
        if (marked := seeds[box] != 0).any():
            patches, values = unpack(data, extent(box))[marked], seeds[box][marked].astype(np.int64)
            found.append(np.stack(np.unique((values << 32 | patches - 1 + start)[patches > 0], return_counts=True)))
    keys, counts = np.concatenate(found, 1)
    (names, values), patches = np.unique(keys >> 32, return_inverse=True), keys & 0xFFFFFFFF
    shares = counts / mesh.graph.regions[patches, PIXELS] / math.prod(mesh.plan.grid.scale)
    return Seeded(patches, values, np.minimum(shares, 1)), names


def on_several_slices(seeds: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Mark the values that lie on several slices of a volume, along any axis, with bare slices between."""
    several = np.zeros(len(names), bool)
    if seeds.squeeze().ndim == 3:
        places = np.nonzero(seeds)
        for along in places:
            keys = np.unique(seeds[places].astype(np.int64) << 32 | along)
            values, runs = np.unique(keys[np.diff(keys, prepend=0) > 1] >> 32, return_counts=True)
            several |= np.isin(names, values[runs >= ORGAN_SLICES])
    return several


def surround_nuclei(mesh: Mesh, labels: np.ndarray, seeded: Seeded) -> tuple[Seeded, np.ndarray]:
    """Seed the cell round each nucleus too, or the seed would stop at its own outline. Also marks those values.

    Seeds are taken for nuclei if several are solid blobs, and what lies round them is neither vast nor bare.
    """
    by_value = Groups(seeded.values, seeded.shares * mesh.sizes[seeded.patches])
    ndim = max(len(mesh.plan.grid.axes), 2)
    radii = np.sqrt(by_value.moments(mesh.centres[seeded.patches].T)[1].sum(0))
    solid = (by_value.mean(seeded.shares) >= SOLID) & (radii <= STRAGGLE * 0.45 * by_value.totals ** (1 / ndim))
    if solid.sum() < 2:
        return seeded, np.zeros_like(solid)
    filled = np.full(len(labels), NOTHING)
    rows = (seeded.shares > 0.5) & solid[seeded.values]
    filled[seeded.patches[rows]] = seeded.values[rows]
    inner, outer = np.concatenate([mesh.graph.ends, mesh.graph.ends[:, ::-1]]).T
    beside = (filled[inner] != NOTHING) & (filled[outer] == NOTHING)
    values, patches = np.divmod(np.unique(filled[inner[beside]] * len(labels) + outer[beside]), len(labels))
    homes = _commonest(values, labels[patches], mesh.sizes[patches], len(solid))
    values, patches = (each[labels[patches] == homes[values]] for each in (values, patches))
    room = np.bincount(labels, mesh.sizes)[homes] / np.bincount(homes, by_value.totals)[homes]
    cells = solid & (room <= LARGEST_CELL**ndim)
    if (bare := labels == 0).any() and len(values):
        ring = np.zeros(len(solid))
        ring[: values.max() + 1] = Groups(values, mesh.sizes[patches]).mean(mesh.looks[patches, LIGHT])
        nucleus = by_value.mean(mesh.looks[seeded.patches, LIGHT])
        ground = np.where(nucleus > ring, *np.quantile(mesh.looks[bare, LIGHT], [0.15, 0.85]))
        noise = np.exp(np.median(mesh.looks[bare, SPREAD]) / 0.3)
        clear = np.abs(ring - ground) > np.maximum(CLEAR_SHARE * np.abs(nucleus - ground), CLEAR_GRAINS * noise)
        cells = np.where(homes == 0, solid & clear, cells)
    added = cells[values] & ~np.isin(values * len(labels) + patches, seeded.values * len(labels) + seeded.patches)
    more = patches[added], values[added], np.zeros(added.sum())
    return Seeded(*(np.concatenate(each) for each in zip(seeded, more, strict=True))), cells


def _commonest(groups: np.ndarray, items: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The item of most weight in each of `count` groups."""
    keys, which = np.unique(groups.astype(np.int64) << 32 | items, return_inverse=True)
    keys, best = keys[np.argsort(np.bincount(which, weights), kind="stable")], np.zeros(count, np.int64)
    best[keys >> 32] = keys & 0xFFFFFFFF
    return best
