"""The default clusterer: VERI's test of gap against spacing, put first between points and then between groups."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from imgclust.points.boruvka import connect
from imgclust.points.estimator import Clusterer, number_clusters
from imgclust.points.groups import Borders, Groups, borders_of, groups_of, join_borders, join_groups, seed_groups
from imgclust.points.merge_rule import MERGE_RULE, merge_odds
from imgclust.points.metric import column_scales, rounder
from imgclust.points.neighborhoods import CLOSE, Neighborhoods, dimension
from imgclust.points.perceptron import Perceptron, load_perceptron, log_odds
from imgclust.points.sample import sample_of, surveyed
from imgclust.points.settling import SETTLE_RULE, Judge, settle
from imgclust.points.veri import VERI

# Log odds; sure merges go first, so that doubtful ones see whole groups. Borders settle after each stage.
STAGES = ((5.5, 4.5, 3.5, 2.5, 1.5), (3.5, 2.5, 1.5, 0.6, -0.25))
# These two keep the rounds few on even data, where one group would otherwise swallow the others one by one.
LEAST_SHARE = 0.02  # of the favoured borders, that must pass a threshold for it to apply
JITTER = 0.02
DWARF = 4  # a group joins a neighbour this many times its size without being that neighbour's first choice
SMALLEST = 3  # fewer rows are outliers, not a cluster
OUTLIER_RARITY = 20  # an outlier's density is this many times below its cluster's lower quartile
OUTLIER_DIMENSIONS = 2.5  # counted at most, or in many dimensions a slightly larger spacing would be enough


class Rules(NamedTuple):
    merge: Perceptron
    settle: Perceptron


# From each point's group, the groups and their borders: each border's log odds of lying inside a cluster.
Rule = Callable[[np.ndarray, Groups, Borders], np.ndarray]


class SmoothedVERI(Clusterer):
    """Find clusters of any shape, density and number, with nothing to set.

    Points first link to a close neighbour by VERI's test. The groups that this makes then merge, as long as a fitted
    rule finds no gap or valley in density between them. Rounding and replicated rows are not taken for structure.

    metric: "auto" divides each column by its spread within clusters if one would drown the rest, and in more than 3
        columns also discounts what they have in common. "euclidean" takes the columns as they are.

    After `fit`: `labels_` (-1 for an outlier), `n_clusters_`, `scales_` (what each column was divided by), and
    `links_`, the pairs of rows that the minimum spanning tree joins inside a cluster.
    """

    def __init__(self, metric: str = "auto") -> None:
        self.metric = metric

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.metric not in ("auto", "euclidean"):
            raise ValueError(f"metric must be 'auto' or 'euclidean', not {self.metric!r}")
        points, adapt = self._fit_points(X), self.metric == "auto"
        self.scales_ = balanced_scales(points) if adapt else np.ones(points.shape[1])
        self.labels_, self.links_ = smoothed_clusters(points / self.scales_, fitted_rules(), adapt)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self


def fitted_rules() -> Rules:
    return Rules(load_perceptron(MERGE_RULE), load_perceptron(SETTLE_RULE))


def balanced_scales(points: np.ndarray, rules: Rules | None = None) -> np.ndarray:
    """What to divide each column by so that none drowns the rest: all 1 if none does."""
    return column_scales(points, partial(pilot_labels, rules or fitted_rules()))


def pilot_labels(rules: Rules, points: np.ndarray) -> np.ndarray:
    return smoothed_clusters(points, rules, adapt=False)[0]


def smoothed_clusters(points: np.ndarray, rules: Rules, adapt: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Labels and links."""
    sample = sample_of(points)
    if len(sample.row) <= CLOSE + 1:  # too few for a spacing to be an average: heaps are clusters, or VERI decides
        plain = VERI().fit(points)
        if np.bincount(sample.place).min() >= SMALLEST:
            return number_clusters(sample.place), plain.links_[:0]
        return plain.labels_, plain.links_
    sample, around = surveyed(sample, partial(rounder, cluster=partial(pilot_labels, rules)) if adapt else np.asarray)
    cluster = grow(around, partial(merge_odds, rules.merge, around), lambda rows, *_: log_odds(rules.settle, rows))
    labels = number_clusters(_mark_outliers(cluster, around)[sample.place])
    p, q = (links := sample.row[around.tree_edges]).T
    return labels, links[(labels[p] == labels[q]) & (labels[p] >= 0) & (p != q)]


def grow(around: Neighborhoods, rule: Rule, judge: Judge) -> np.ndarray:
    """Each point's cluster."""
    group = seed_groups(around)
    for thresholds in STAGES:
        group = settle(around, merge(around, group, rule, thresholds), judge)
    return group


def merge(around: Neighborhoods, group: np.ndarray, rule: Rule, thresholds: tuple[float, ...]) -> np.ndarray:
    """Merge the points' groups in rounds, until no border passes the last threshold."""
    groups, borders = groups_of(around, group), borders_of(around, group)
    while len(borders.first):
        odds = rule(group, groups, borders)
        if not odds.max() > thresholds[-1]:
            break
        enough = LEAST_SHARE * np.count_nonzero(odds > thresholds[-1])
        threshold = next(each for each in thresholds if np.count_nonzero(odds > each) > enough)
        chosen = _choose(groups.size, borders, odds, threshold)
        new = np.arange(len(groups.size), dtype=np.int32)
        connect(np.column_stack([borders.first[chosen], borders.second[chosen]]).astype(np.int32), new)
        groups = join_groups(groups, new)
        np.maximum.at(groups.widest, new[borders.first[chosen]], borders.gap[chosen])
        borders, group = join_borders(borders, new), new[group]
    return group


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


def _mark_outliers(cluster: np.ndarray, around: Neighborhoods) -> np.ndarray:
    """Set -1 on points far sparser than their cluster. A heap of copies out there is a cluster of its own."""
    sizes = np.bincount(cluster)
    quartile = np.cumsum(sizes) - sizes + (sizes - 1) * 3 // 4
    usual = around.spacing[np.lexsort((around.spacing, cluster))[np.maximum(quartile, 0)]]
    dims = np.minimum(OUTLIER_DIMENSIONS, dimension(np.bincount(cluster, around.growth) / np.maximum(sizes, 1)))
    far = around.spacing > (usual + np.log(OUTLIER_RARITY) / dims)[cluster]
    cluster = np.where(far, len(sizes) + np.cumsum(far), cluster)
    return np.where(np.bincount(cluster, around.copies)[cluster] < SMALLEST, -1, cluster)
