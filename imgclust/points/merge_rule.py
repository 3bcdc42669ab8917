"""Whether two neighbouring groups of points are one cluster: a small network on scale-free measures of their border."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from imgclust.points.blocks import map_blocks
from imgclust.points.groups import BLOCK_ROWS, Borders, Groups, least
from imgclust.points.neighborhoods import Neighborhoods, dimension
from imgclust.points.perceptron import Perceptron, log_odds
from imgclust.points.separation import Bodies, bodies_of, separation

MERGE_RULE = Path(__file__).with_name("merge_rule.npz")  # written by scripts/training/fit_points.py
CRUMB_RATIO = 100
CRUMB_ODDS = 1.0  # just enough to merge, once all surer merges are done
SEAMLESS = 1e-6
# The rule has met few larger sets, and tells none apart from these.
MOST_POINTS, MOST_GROUPS = 100_000, 300


class Context(NamedTuple):
    """What each group's other borders look like, and the whole set."""

    bodies: Bodies
    borders: np.ndarray  # how many each group has
    edges: np.ndarray
    most_edges: np.ndarray  # on one border
    gap: np.ndarray  # the least
    widest_gap: np.ndarray
    saddle: np.ndarray  # the least
    size: float
    radius: float
    growth: float
    # Summed over the points: their group's log size, its log radius, and the depth of its shallowest valley.
    usual: np.ndarray
    own: np.ndarray  # each group's part of those sums


def context_of(around: Neighborhoods, group: np.ndarray, groups: Groups, borders: Borders) -> Context:
    ends, count, bodies = np.r_[borders.first, borders.second], len(group), bodies_of(around.position, group, groups)
    gaps, edges = np.tile(borders.gap, 2), np.tile(borders.edges, 2)
    gap, widest_gap, saddle = least(ends, gaps), -least(ends, -gaps), least(ends, np.tile(borders.smooth_saddle, 2))
    scatter = np.einsum("nii", groups.scatter).sum() + (groups.position**2 / groups.size[:, None]).sum()
    radius = np.log(np.einsum("nii->n", bodies.covariance)) / 2
    depth = np.minimum(3, (saddle - groups.peak) * dimension(groups.growth / groups.size))
    own = np.array([np.log(groups.size), radius, depth]) * groups.size
    around_each = np.bincount(ends), np.bincount(ends, edges), -least(ends, -edges), gap, widest_gap, saddle
    return Context(
        bodies, *around_each, count, np.log(scatter / count) / 2, groups.growth.sum() / count, own.sum(1), own
    )


def features(groups: Groups, borders: Borders, context: Context) -> np.ndarray:
    """One row for each border. Of each measure that is taken on both sides, the smaller group's comes first."""
    swap = groups.size[borders.first] > groups.size[borders.second]
    ends = np.where(swap, [borders.second, borders.first], [borders.first, borders.second])
    side = Groups(*(column.take(ends, axis=0) for column in groups))  # each column is (2, borders, ...)
    size, edges, direction = side.size, borders.edges, np.where(swap, -1, 1)
    spacing, sparsity = side.spacing / size, side.sparsity / size
    dims = dimension(side.growth.sum(0) / size.sum(0))
    dips = (borders.smooth_saddle - side.peak) * dims, (borders.broad_saddle - side.broad_peak) * dims
    radius, shapes = _shapes(side, np.exp(2 * spacing) / 4)
    gaps = [
        borders.gap - spacing,
        borders.gap - np.maximum(side.widest, spacing - 1),
        borders.gap - radius,
        borders.gap - context.gap[ends],
        borders.gap - context.widest_gap[ends],
        borders.gap - context.radius,
        borders.local_gap,
        borders.sideways_gap - borders.local_gap,
        borders.length / edges - borders.gap,
    ]
    valleys = [
        *dips,
        dips[0].min(0),
        dips[1].min(0) * np.sqrt(edges),
        (borders.saddle - sparsity) * dims,
        (borders.saddle - sparsity.max(0)) * dims,
        (borders.sparsity / edges - sparsity) * dims,
        (borders.smooth_saddle - context.saddle[ends]) * dims,
        np.sqrt(np.maximum(0, side.sparsity_squared / size - sparsity**2)) * dims,
        direction * borders.rise / edges * dims,
    ]
    rest = context.size - size.sum(0)
    usual = (context.usual[:, None] - context.own[:, ends].sum(1)) / np.maximum(rest, 1)
    others = [(rest > 0) * each for each in (np.log(size) - usual[0], 2 * (radius - usual[1]), usual[2])]
    whole = min(len(groups.size), MOST_GROUPS), context.growth + 0.02, groups.position.shape[1]
    counts = [
        np.log(np.minimum(size, MOST_POINTS)),
        np.log(np.minimum(context.size / size[1], MOST_GROUPS)),
        np.log(edges),
        np.log(edges / context.edges[ends]),
        np.log(edges / context.most_edges[ends]),
        np.log(np.minimum(context.borders[ends], MOST_GROUPS)),
        np.log1p(borders.close_edges),
        direction * borders.upward_edges / edges,
        borders.shared / edges,
        borders.alignment / edges,
        np.log(side.growth / size + 0.02),
        np.sqrt(rest / context.size),
        np.log(whole)[:, None].repeat(len(edges), 1),
    ]
    unbounded = gaps + valleys + shapes + others + separation(context.bodies, ends, size)
    return np.vstack([tamed(unbounded), *counts], dtype=np.float32).T


def tamed(measures: list[np.ndarray]) -> np.ndarray:
    """Keep the detail near 0, where the decisions are close, and hold the tails to what a network was fitted on."""
    return np.arcsinh(np.vstack(measures, dtype=np.float32).clip(-20, 20))


def _shapes(side: Groups, blur: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each side's log radius, and measures of how the two lie. `blur` is the variance of a single point."""
    share = side.size / side.size.sum(0)
    covariance = side.scatter / side.size[..., None, None]
    extent = np.einsum("snii->sn", covariance) + blur
    shape = covariance / extent[..., None, None]
    line = side.position[1] / side.size[1, :, None] - side.position[0] / side.size[0, :, None]
    apart = np.einsum("ni,ni->n", line, line) + blur.min(0)
    along = np.einsum("sni,ni->sn", np.einsum("snij,nj->sni", covariance, line), line / apart[:, None]) + blur
    # How much better two normal distributions fit, along the line between the means, than one.
    merged = (share * along).sum(0) + share.prod(0) * apart
    gain = (share * np.log(share * np.sqrt(merged / along))).sum(0)
    return np.log(extent) / 2, [
        np.log(apart / along) / 2,
        np.log(np.sqrt(apart) / np.sqrt(along).sum(0)) * 2,
        gain * 4,
        np.log(along / extent),
        np.einsum("snij,snij->sn", shape, shape),
        np.einsum("nij,nij->n", shape[0], shape[1]),
    ]


def merge_odds(
    rule: Perceptron, around: Neighborhoods, group: np.ndarray, groups: Groups, borders: Borders
) -> np.ndarray:
    """For each border, the log odds that its two groups are one cluster."""
    context = context_of(around, group, groups, borders)

    def block(rows: slice) -> np.ndarray:
        some = Borders(*(column[rows] for column in borders))
        odds = log_odds(rule, features(groups, some, context))
        return np.where(_is_crumb(groups, some) | _is_seamless(groups, some), np.logaddexp(odds, CRUMB_ODDS), odds)

    return np.concatenate(map_blocks(block, len(borders.first), BLOCK_ROWS))


def _is_seamless(groups: Groups, borders: Borders) -> np.ndarray:
    """Where there is no gap and no valley at all, as inside a grid. The network sees too few long grids to know."""
    peak = np.minimum(groups.peak[borders.first], groups.peak[borders.second])
    return (borders.smooth_saddle < peak + SEAMLESS) & (borders.local_gap < SEAMLESS)


def _is_crumb(groups: Groups, borders: Borders) -> np.ndarray:
    """Where a tiny group passes VERI's test with a huge one. Among a large cloud's many, the network misses a few."""
    first, second = groups.size[borders.first], groups.size[borders.second]
    small = np.where(first < second, borders.first, borders.second)
    touches = borders.gap < np.log(2) + groups.spacing[small] / groups.size[small]
    return touches & (CRUMB_RATIO * groups.size[small] < np.maximum(first, second))
