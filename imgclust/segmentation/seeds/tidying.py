"""Tidying the patches that the values have won, so that labels are connected and leave no slivers."""

import numpy as np

from imgclust.segmentation.grouping.graph import FACES
from imgclust.segmentation.grouping.merge import join
from imgclust.segmentation.seeds.claims import NOTHING, Claims, Seeded
from imgclust.segmentation.seeds.mesh import COLOURED, SPREAD, Mesh

# What is left of a region is shared out too if it is under this many times what was taken: of an object that holds
# seeds, and of any other region.
REST, CRUMB = 2.0, 0.15
NIBBLE = 0.05  # a value gives back what it took of a region without seeds, if that is under this much of both
GROUND_PATCHES, GROUND_STEP = 2, 0.5  # the least stroke that stands for the background, and its most step, in noise


def tidy(mesh: Mesh, labels: np.ndarray, owners: np.ndarray, claims: Claims, seeded: Seeded, starts: Seeded) -> None:
    """Change `owners` in place. `starts` are the seeded patches and those round nuclei."""
    parts = joined(mesh, labels)  # the background has many
    by_share = np.argsort(seeded.shares, kind="stable")
    owners[seeded.patches[by_share]] = seeded.values[by_share]
    _drop_strays(mesh, owners, seeded)
    _return_nibbles(mesh, owners, parts, starts)
    held = np.flatnonzero(owners != NOTHING)
    crumbs = _crumbs(mesh, owners, parts, starts.patches[labels[starts.patches] > 0])
    share_out(owners, crumbs, claims, parts, held, owners[held])
    _drop_strays(mesh, owners, seeded)
    _flood(mesh, owners, crumbs, parts)


def joined(mesh: Mesh, *kinds: np.ndarray) -> np.ndarray:
    """Number the connected sets of patches that agree in all of these."""
    a, b = mesh.graph.ends.T
    return join(mesh.graph.ends[np.all([each[a] == each[b] for each in kinds], 0)], len(mesh.sizes))[0]


def pair_keys(parts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return parts.astype(np.int64) << 32 | values


def share_out(
    owners: np.ndarray, wanted: np.ndarray, claims: Claims, parts: np.ndarray, held: np.ndarray, holders: np.ndarray
) -> None:
    """Give each wanted patch to its cheapest claim among the values that hold a patch in its part."""
    patches, values = (each[wanted[claims.patches]][::-1] for each in (claims.patches, claims.values))
    able = np.isin(pair_keys(parts[patches], values), pair_keys(parts[held], holders))
    owners[patches[able]] = values[able]


def _drop_strays(mesh: Mesh, owners: np.ndarray, seeded: Seeded) -> None:
    """A value keeps only what it reaches from its seeds, which may lie in a patch that another value has won."""
    islands = joined(mesh, owners)
    sown = np.zeros(len(owners), bool)
    sown[seeded.patches] = True
    a, b = np.concatenate(
        [mesh.graph.ends[sown[mesh.graph.ends[:, 0]]], mesh.graph.ends[sown[mesh.graph.ends[:, 1]], ::-1]]
    ).T
    beside = b[np.isin(pair_keys(a, owners[b]), pair_keys(seeded.patches, seeded.values))]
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
    leftovers = joined(mesh, parts, free)
    holders = np.bincount(np.unique(pair_keys(parts[~free], owners[~free])) >> 32, minlength=len(parts))
    largest = np.bincount(parts, mesh.sizes * ~free, len(parts))
    largest *= np.where(np.bincount(parts[sown], minlength=len(parts)), REST, CRUMB)
    return free & (np.bincount(leftovers, mesh.sizes)[leftovers] < (largest / np.maximum(holders, 1))[parts])


def extend_ground(mesh: Mesh, owners: np.ndarray, bare: np.ndarray, seeded: Seeded, nuclei: np.ndarray) -> None:
    """Strokes that fence objects off from the background stand for all of it, as long as they look like it."""
    counts = np.bincount(seeded.values, bare[seeded.patches] * (1 - seeded.shares / 2)) * ~nuclei
    value = counts.argmax()
    if len(counts) < 2 or counts[value] < max(GROUND_PATCHES, 2 * (counts.sum() - counts[value])):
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


def number_the_rest(mesh: Mesh, labels: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """From 1, the regions that no value won. One that lost patches may have come apart. The background stays 0."""
    free = (owners == NOTHING) & (labels > 0)
    bitten = np.isin(labels, labels[owners != NOTHING])
    rest = np.zeros(len(labels), np.int64)
    rest[free] = np.unique(pair_keys(labels, joined(mesh, labels, free) * bitten)[free], return_inverse=True)[1] + 1
    return rest
