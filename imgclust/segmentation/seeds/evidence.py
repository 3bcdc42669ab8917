"""What the fitted rules see of a claim: first its path from the seed, and then also what has been won so far."""

import numpy as np
from scipy.sparse import csr_array

from imgclust.segmentation.grouping.graph import FACES
from imgclust.segmentation.grouping.merge import join
from imgclust.segmentation.seeds.claims import NOTHING, Seeded, along_paths, link_claims, make_claims, rivals_of
from imgclust.segmentation.seeds.mesh import (
    ASPECTS,
    COLOURED,
    FRONT,
    GRAIN,
    INSIDE,
    LIGHT,
    ORDER,
    SPREAD,
    Mesh,
    Regions,
)

FAR = 25.0  # patches, beyond which distance counts no further, so that objects may be of any size
LEAST_VARIANCE = 0.02**2
BINS = 24  # of the histograms of brightness
RING_WEIGHT = 9.0  # of the patches round a nucleus, which show how its cell looks
TINY = 1e-6


class Groups:
    """Rows that are sorted into groups, with a weight each."""

    def __init__(self, groups: np.ndarray, weights: np.ndarray) -> None:
        self.groups, self.weights = groups, weights
        self.totals = np.bincount(groups, weights) + TINY

    def mean(self, column: np.ndarray) -> np.ndarray:
        return (np.bincount(self.groups, column * self.weights) / self.totals).astype(np.float32)

    def moments(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's means and variances. Here and below, a table has a row for each term."""
        means = np.array([self.mean(column) for column in columns])
        gaps = columns - means.take(self.groups, 1)
        return means, np.array([self.mean(gap * gap) for gap in gaps])


def _log(value: np.ndarray, least: float) -> np.ndarray:
    return np.log(value + least, dtype=np.float32)


def _squares(gaps: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", gaps, gaps)


class FirstLook:
    """Every claim, with the terms that never change."""

    def __init__(self, mesh: Mesh, regions: Regions, seeded: Seeded, solid: np.ndarray) -> None:
        """`solid` marks the values whose seeds are nuclei."""
        self.mesh, self.regions, self.seeded = mesh, regions, seeded
        self.claims = claims = make_claims(mesh, seeded)
        self.rivals = rivals_of(claims.patches)
        self.looks, self.centres = np.ascontiguousarray(mesh.looks.T), np.ascontiguousarray(mesh.centres.T)
        self.origins = seeded.patches[claims.seeds]
        self.paths = self._paths()
        by_value = Groups(
            seeded.values, np.sqrt(np.where(seeded.shares > 0, seeded.shares, RING_WEIGHT)) * mesh.sizes[seeded.patches]
        )
        self.means, variances = by_value.moments(self.looks[:, seeded.patches])
        self.middles, spreads = by_value.moments(self.centres[:, seeded.patches])
        self.spreads = np.sqrt(spreads.sum(0) + 0.1)
        self.per_value = [_log(np.bincount(seeded.values), 0), _log(self.spreads, 0)]
        self.per_value += [_log(variances[LIGHT], LEAST_VARIANCE), _log(variances[COLOURED:FRONT].sum(0), 0.003), solid]
        ndim = max(len(mesh.plan.grid.axes), 2)
        sizes = [_log(np.bincount(owner, mesh.sizes), 0.01)[owner] / ndim for owner in (mesh.pieces, regions.labels)]
        self.per_patch = np.array([*sizes, regions.labels == 0, *self.looks[[FRONT, GRAIN]]], np.float32).clip(None, 4)

    def _paths(self) -> np.ndarray:
        """Each path's length and summed walls, and the worst that it meets."""
        mesh, claims = self.mesh, self.claims
        light = self.looks[LIGHT, claims.patches]
        changes = np.abs(light - light[claims.parents]), np.abs(light - self.looks[LIGHT, self.origins])
        crossed = mesh.lengths, mesh.walls, mesh.walls, mesh.prices - INSIDE, self.regions.prices - INSIDE
        steps = np.stack([*(np.append(each, np.float32(0))[claims.borders] for each in crossed), *changes], 1)
        steps[claims.parents == NOTHING] = 0
        along_paths(claims.parents, steps, 2)
        return np.ascontiguousarray(steps.T)

    def terms(self, chosen: np.ndarray) -> np.ndarray:
        claims, rivals = self.claims, self.rivals[chosen]
        patches, values, origins = claims.patches[chosen], claims.values[chosen], self.origins[chosen]
        looks, centres = self.looks.take(patches, 1), self.centres.take(patches, 1)
        own, other = (self._reach(each, looks, centres) for each in (chosen, rivals))
        apart = _log(_squares(self.centres.take(origins, 1) - self.centres.take(self.origins[rivals], 1)), 0.2) / 2
        lead = np.tanh(_log(claims.costs[rivals], 0.1) - _log(claims.costs[chosen], 0.1))
        other = [np.where(rivals == NOTHING, 0, each) for each in (*other, apart, lead)] + [rivals == NOTHING]
        gaps = looks - self.means.take(values, 1)
        rows = [*own, *other, *(_log(_squares(gaps[aspect]), 1e-3) for aspect in ASPECTS)]
        rows += [
            *self.per_patch.take(patches, 1),
            *self.per_patch.take(origins, 1),
            *(e[values] for e in self.per_value[2:]),
        ]
        rows += [
            _log(self.mesh.sizes[patches], 0.01),
            looks[SPREAD],
            np.full(len(chosen), len(self.mesh.plan.grid.axes) == 3),
        ]
        rows += [self.regions.labels[patches] == self.regions.labels[origins], self.shares(chosen)]
        return np.array(rows, np.float32)

    def _reach(self, chosen: np.ndarray, looks: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
        """How far these claims are from their seeds, in every sense."""
        values, origins = self.claims.values[chosen], self.origins[chosen]
        length, walls, wall, piece, region, step, stray = self.paths.take(chosen, 1)
        gaps = looks - self.looks.take(origins, 1)
        places = self.centres.take(origins, 1), self.middles.take(values, 1)
        rows = [
            _log(np.minimum(self.claims.costs[chosen], FAR), 0.1),
            _log(np.minimum(length, FAR), 0.5),
            _log(walls, 0.05),
            _log(wall, 0.03),
        ]
        rows += [piece / 4, region / 4, _log(step, 0.02), _log(stray, 0.02)]
        rows += [_log(_squares(gaps[:COLOURED]), 1e-3), _log(_squares(gaps[COLOURED:GRAIN]), 1e-3)]
        rows += [_log(np.minimum(_squares(centres - each), FAR**2), 0.2) / 2 for each in places]
        return [*rows, *(each[values] for each in self.per_value[:2])]

    def shares(self, chosen: np.ndarray) -> np.ndarray:
        """Of each patch, that the claim's value has seeded."""
        return np.where(self.claims.parents[chosen] == NOTHING, self.seeded.shares[self.claims.seeds[chosen]], 0)


class SecondLook:
    """The claims that have any hope. Their terms depend on the chance that each has so far."""

    def __init__(self, first: FirstLook, kept: np.ndarray) -> None:
        mesh, claims = first.mesh, first.claims
        self.patches, self.values = patches, values = claims.patches[kept], claims.values[kept]
        self.fixed, self.sown = first.terms(kept), claims.parents[kept] == NOTHING
        self.looks, self.centres = first.looks.take(patches, 1), first.centres.take(patches, 1)
        self.sizes, self.rivals = mesh.sizes[patches], rivals_of(patches)
        self.ndim = max(len(mesh.plan.grid.axes), 2)
        places = np.full(len(claims.patches) + 1, NOTHING, np.int32)
        places[kept] = np.arange(len(kept))
        self.parents = places[claims.parents[kept]]
        self.cut_off = (self.parents == NOTHING) & ~self.sown
        pairs, borders = link_claims(mesh, patches, values)
        a, b = mesh.graph.ends[borders].T
        self.wholes = []  # for pieces and for regions: the claims that one value has in each, and what they cover
        for owner in (mesh.pieces, first.regions.labels):
            whole = Groups(join(pairs[owner[a] == owner[b]], len(kept))[0], self.sizes)
            self.wholes.append((whole, whole.totals[whole.groups] / np.bincount(owner, mesh.sizes)[owner[patches]]))
        faces = mesh.graph.borders[borders, FACES]
        likeness = np.exp(-2 * mesh.walls[borders] - 6 * np.abs(first.looks[LIGHT, a] - first.looks[LIGHT, b]))
        self.plain, self.guided = (_averaging(pairs, each, len(kept)) for each in (faces, faces * (likeness + 1e-3)))

    def terms(self, odds: np.ndarray) -> np.ndarray:
        chances = chances_of(odds)
        plain, guided = _blurs(self.plain, chances, (1, 4)), _blurs(self.guided, chances, (1, 4, 12))
        held = np.maximum(chances, self.sown) ** 2
        inside = Groups(self.values, held * self.sizes)
        outside = Groups(self.values, (1 - chances) ** 2 * (plain[1] + 1e-3) * self.sizes)
        doubts = np.stack([1 - chances + 4 * self.cut_off] * 2, 1).astype(np.float32)
        along_paths(self.parents, doubts, 1)
        likeness, histogram = self._likeness(inside, outside), self._histogram(inside, outside)
        shape = self._shape(inside)
        shared = [odds.clip(-8, 8) / 4, plain[0], guided[1], likeness[0], histogram[0], shape[0]]
        rows = [*shared, *(np.where(self.rivals == NOTHING, -2, each[self.rivals]) for each in shared)]
        rows += [chances, plain[1], guided[0], guided[2], _log(doubts[:, 0], 0.1), np.minimum(doubts[:, 1], 1)]
        for whole, covered in self.wholes:
            rows += [whole.mean(chances)[whole.groups], covered, whole.mean(self.sown)[whole.groups] > 0]
        rows += [*likeness[1:], *histogram[1:], *shape[1:], *self._nearby(chances)]
        return np.concatenate([self.fixed, np.array(rows, np.float32)])

    def _likeness(self, inside: Groups, outside: Groups) -> list[np.ndarray]:
        """For each aspect of the look: how far it is from the object's, and from that of the object's surroundings."""
        (means, variances), (others, other_variances) = inside.moments(self.looks), outside.moments(self.looks)
        variances, other_variances = variances + LEAST_VARIANCE, other_variances + LEAST_VARIANCE
        near = (self.looks - means.take(self.values, 1)) ** 2 / variances.take(self.values, 1)
        far = (self.looks - others.take(self.values, 1)) ** 2 / other_variances.take(self.values, 1)
        contrasts = (means - others) ** 2 / (variances + other_variances)
        rows = [_log(near.sum(0), 1)]
        for aspect in ASPECTS:
            rows += [_log(near[aspect].sum(0), 0.5), _log(far[aspect].sum(0), 0.5)]
        rows += [_log(contrasts[each].sum(0), 0.1)[self.values] for each in (slice(COLOURED), slice(COLOURED, GRAIN))]
        way = (others - means)[LIGHT, self.values]
        return [*rows, np.tanh((self.looks[LIGHT] - means[LIGHT, self.values]) * way / (way * way + 1e-3) / 2)]

    def _histogram(self, inside: Groups, outside: Groups) -> list[np.ndarray]:
        """How common the brightness is in the object and round it, which may each have several."""
        bins = ((self.looks[ORDER] / 1.4 + 0.5) * BINS).astype(int).clip(0, BINS - 1) + 1 + (BINS + 2) * self.values
        rows = []
        for side in (inside, outside):
            counts = np.bincount(bins, side.weights, bins.max() + 2)
            rows.append(_log((2 * counts[bins] + counts[bins - 1] + counts[bins + 1]) / side.totals[self.values], 0.01))
        return rows

    def _shape(self, inside: Groups) -> list[np.ndarray]:
        """Where the patch lies in the ellipse that fits the object, and that object's size and compactness."""
        gaps = self.centres - inside.moments(self.centres)[0].take(self.values, 1)
        spreads = np.array([[inside.mean(a * b) for a in gaps] for b in gaps]).T + 0.1 * np.eye(len(gaps))
        inverses = np.linalg.inv(spreads).astype(np.float32)
        axes = range(len(gaps))
        distances = sum(gaps[a] * gaps[b] * inverses[self.values, a, b] for a in axes for b in axes)
        size, radius = _log(inside.totals, 0.1) / self.ndim, _log(np.trace(spreads, 0, 1, 2), 0) / 2
        return [_log(np.abs(distances) / self.ndim, 0.3), size[self.values], (radius - size)[self.values]]

    def _nearby(self, chances: np.ndarray) -> list[np.ndarray]:
        """How far the brightness is from that of the object close by, and of the rest close by."""
        light, weights = self.looks[LIGHT], np.column_stack([chances, 1 - chances]) * self.sizes[:, None]
        (sums,) = _blurs(self.plain, np.column_stack([weights, weights * light[:, None]]), (3,))
        return [_log(np.abs(light - sums[:, 2 + side] / (sums[:, side] + TINY)), 0.02) for side in range(2)]


def chances_of(odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(odds / 2)


def _averaging(pairs: np.ndarray, weights: np.ndarray, count: int) -> csr_array:
    """The matrix that averages each claim's neighbours, and a little of itself."""
    rows, columns = (np.concatenate([pairs[:, side], pairs[:, 1 - side], np.arange(count)]) for side in range(2))
    weights = np.concatenate([weights, weights, 0.15 * np.bincount(pairs.ravel(), weights.repeat(2), count) + TINY])
    return csr_array(((weights / np.bincount(rows, weights)[rows]).astype(np.float32), (rows, columns)), (count, count))


def _blurs(averaging: csr_array, values: np.ndarray, rounds: tuple[int, ...]) -> list[np.ndarray]:
    """The values after each of these numbers of averagings."""
    results = []
    for done in range(1, rounds[-1] + 1):
        values = averaging @ values
        results += [values] * (done in rounds)
    return results
