"""The default clusterer: VERI's test of gap against spacing, put first between points and then between groups."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from imgclust.points.boruvka import connect
from imgclust.points.duplicates import distinct
from imgclust.points.estimator import Clusterer, number_clusters
from imgclust.points.groups import (
    CLOSE,
    FLOOR,
    Borders,
    Groups,
    Neighborhoods,
    dimension,
    join_borders,
    join_groups,
    seed_groups,
    survey,
)
from imgclust.points.merge_rule import Weights, fitted_weights, merge_odds
from imgclust.points.tree import build_tree
from imgclust.points.veri import VERI

THRESHOLDS = (5.5, 4.5, 3.5, 2.5, 1.5, 0.5)  # log odds; sure merges go first, so that doubtful ones see whole groups
# These two keep the rounds few on even data, where one group would otherwise swallow the others one by one.
LEAST_SHARE = 0.02  # of the favoured borders, that must pass a threshold for it to apply
JITTER = 0.02
DWARF = 4  # a group joins a neighbour this many times its size without being that neighbour's first choice
VOTES = 6  # rounds in which border points may change sides
SMALLEST = 3  # fewer rows are outliers, not a cluster
OUTLIER_RARITY = 20  # an outlier's density is this many times below its cluster's lower quartile
OUTLIER_DIMENSIONS = 2.5  # counted at most, or in many dimensions a slightly larger spacing would be enough


class SmoothedVERI(Clusterer):
    """Find clusters of any shape, density and number, with nothing to set.

    Points first link to a close neighbour by VERI's test. The groups that this makes then merge, as long as a fitted
    rule finds no gap or valley in density between them. Distances are Euclidean, so scale columns that differ in units.

    After `fit`: `labels_` (-1 for an outlier), `n_clusters_`, and `links_`, the pairs of rows that the minimum spanning
    tree joins inside a cluster.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self.labels_, self.links_ = smoothed_clusters(self._fit_points(X), fitted_weights())
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self


def smoothed_clusters(points: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Labels and links, under the merge rule with these weights."""
    first, place = distinct(points)
    copies = np.bincount(place)
    if len(first) <= CLOSE + 1:  # too few for a spacing to be an average: heaps are clusters, or plain VERI decides
        plain = VERI().fit(points)
        if copies.min() >= SMALLEST:
            return place.astype(np.int32), plain.links_[:0]
        return plain.labels_, plain.links_
    by_value = np.lexsort(points[first].T)  # so that ties do not depend on the order of the rows
    tree = build_tree(points[first[by_value]])
    order = by_value[tree.order]
    around = survey(tree, copies[order])
    seed, groups, borders = seed_groups(tree.points, around)
    cluster = merge(groups, borders, lambda groups, borders, _: merge_odds(groups, borders, weights))[seed]
    labels = np.empty(len(first), np.int32)
    labels[order] = _mark_outliers(_settle_borders(cluster, around), around, copies[order])
    labels = number_clusters(labels[place])
    links = first[order][around.tree_edges]
    return labels, links[(labels[links[:, 0]] == labels[links[:, 1]]) & (labels[links[:, 0]] >= 0)]


def merge(groups: Groups, borders: Borders, rule: Callable[[Groups, Borders, np.ndarray], np.ndarray]) -> np.ndarray:
    """Merge in rounds until `rule` favours no border, and return the cluster of each group."""
    cluster: np.ndarray = np.arange(len(groups.size))
    while len(borders.first):
        odds = rule(groups, borders, cluster)
        if odds.max() <= THRESHOLDS[-1]:
            break
        enough = LEAST_SHARE * np.count_nonzero(odds > THRESHOLDS[-1])
        threshold = next(each for each in THRESHOLDS if np.count_nonzero(odds > each) > enough)
        chosen = _choose(groups.size, borders, odds, threshold)
        new = np.arange(len(groups.size), dtype=np.int32)
        connect(np.column_stack([borders.first[chosen], borders.second[chosen]]).astype(np.int32), new)
        groups = join_groups(groups, new)
        np.maximum.at(groups.widest, new[borders.first[chosen]], borders.gap[chosen])
        borders, cluster = join_borders(borders, new), new[cluster]
    return cluster


def _choose(size: np.ndarray, borders: Borders, odds: np.ndarray, threshold: float) -> np.ndarray:
    """The borders that are the best of both their groups, or of one that the other dwarfs."""
    ranked = np.flatnonzero(odds > threshold)
    jitter = JITTER * np.random.default_rng(0).random(len(ranked))
    ranked = ranked[np.argsort(odds[ranked] + jitter)]
    first, second, rank = borders.first[ranked], borders.second[ranked], np.arange(len(ranked))
    best = np.full(len(size), -1)
    np.maximum.at(best, first, rank)
    np.maximum.at(best, second, rank)
    by_first, by_second = best[first] == rank, best[second] == rank
    small_first, small_second = DWARF * size[first] <= size[second], DWARF * size[second] <= size[first]
    return ranked[(by_first & (by_second | small_first)) | (by_second & small_second)]


def _settle_borders(cluster: np.ndarray, around: Neighborhoods) -> np.ndarray:
    """Move each point to the cluster that it has most ties to, counting far neighbours less."""
    spacing = np.exp(around.spacing)[:, None]
    for _ in range(VOTES):
        foreign = cluster[around.rows] != cluster[:, None]
        on_border = foreign.any(1)
        on_border[around.rows[foreign]] = True
        # Ties run both ways: in many dimensions, a point's own list holds mostly the hubs of the densest cluster.
        p, place = np.nonzero(on_border[:, None] | on_border[around.rows])
        q, ties = around.rows[p, place], np.minimum(1, spacing[p, 0] / (around.distances[p, place] + FLOOR)) ** 2
        voters, choices = np.r_[p, q, np.arange(len(cluster))], np.r_[cluster[q], cluster[p], cluster]
        tally = csr_array((np.r_[ties, ties, np.ones(len(cluster))], (voters, choices)))
        voters = np.repeat(np.arange(len(cluster)), np.diff(tally.indptr))
        wins = tally.data == np.maximum.reduceat(tally.data, tally.indptr[:-1])[voters]
        cluster, before = cluster.copy(), cluster
        cluster[voters[wins]] = tally.indices[wins]
        if np.array_equal(cluster, before):
            break
    return cluster


def _mark_outliers(cluster: np.ndarray, around: Neighborhoods, copies: np.ndarray) -> np.ndarray:
    """Set -1 on points far sparser than their cluster. A heap of copies out there is a cluster of its own."""
    sizes = np.bincount(cluster)
    quartile = np.cumsum(sizes) - sizes + (sizes - 1) * 3 // 4
    usual = around.spacing[np.lexsort((around.spacing, cluster))[np.maximum(quartile, 0)]]
    dims = np.minimum(OUTLIER_DIMENSIONS, dimension(np.bincount(cluster, around.growth) / np.maximum(sizes, 1)))
    far = around.spacing > (usual + np.log(OUTLIER_RARITY) / dims)[cluster]
    cluster = np.where(far, len(sizes) + np.cumsum(far), cluster)
    return np.where(np.bincount(cluster, copies)[cluster] < SMALLEST, -1, cluster)
