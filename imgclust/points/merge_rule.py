"""Whether two neighbouring groups of points are one cluster: a small network on scale-free measures of their border.

scripts/fit_points.py fits its weights.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imgclust.points.blocks import map_blocks
from imgclust.points.groups import BLOCK_ROWS, Borders, Groups, dimension, least

WEIGHTS = Path(__file__).with_name("merge_rule.npz")
CRUMB_RATIO = 100
CRUMB_ODDS = 1.0  # just enough to merge, once all surer merges are done

Weights = dict[str, np.ndarray]


class Context(NamedTuple):
    """What each group's other borders look like, and the whole set."""

    edges: np.ndarray
    gap: np.ndarray  # the least
    widest_gap: np.ndarray
    saddle: np.ndarray  # the least
    size: float
    radius: float


def context_of(groups: Groups, borders: Borders) -> Context:
    ends, count = np.r_[borders.first, borders.second], groups.size.sum()
    gaps = np.tile(borders.gap, 2)
    gap, widest_gap, saddle = least(ends, gaps), -least(ends, -gaps), least(ends, np.tile(borders.smooth_saddle, 2))
    scatter = np.einsum("nii", groups.scatter).sum() + (groups.position**2 / groups.size[:, None]).sum()
    return Context(
        np.bincount(ends, np.tile(borders.edges, 2)), gap, widest_gap, saddle, count, np.log(scatter / count) / 2
    )


def features(groups: Groups, borders: Borders, context: Context) -> np.ndarray:
    """One row for each border. Of each measure that is taken on both sides, the smaller group's comes first."""
    swap = groups.size[borders.first] > groups.size[borders.second]
    ends = np.where(swap, [borders.second, borders.first], [borders.first, borders.second])
    side = Groups(*(column.take(ends, axis=0) for column in groups))  # each column is (2, borders, ...)
    size, edges = side.size, borders.edges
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
    ]
    counts = [
        np.log(size),
        np.log(context.size / size[1]),
        np.log(edges),
        np.log(edges / context.edges[ends]),
        np.log1p(borders.close_edges),
        np.where(swap, -1, 1) * borders.upward_edges / edges,
        np.log(side.growth / size + 0.02),
    ]
    # arcsinh keeps the detail near 0, where the decisions are close, and tames the far tails.
    return np.vstack([np.arcsinh(np.vstack(gaps + valleys + shapes, dtype=np.float32)), *counts], dtype=np.float32).T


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


def log_odds(inputs: np.ndarray, weights: Weights) -> np.ndarray:
    """The network. Inputs are held to the range that it was fitted on."""
    values = np.clip(inputs, weights["low"], weights["high"])
    for layer in "12":
        values = np.maximum(0, values @ weights["weight" + layer] + weights["bias" + layer])
    return (values @ weights["weight3"] + weights["bias3"])[:, 0]


def merge_odds(groups: Groups, borders: Borders, weights: Weights) -> np.ndarray:
    """For each border, the log odds that its two groups are one cluster."""
    context = context_of(groups, borders)

    def block(rows: slice) -> np.ndarray:
        some = Borders(*(column[rows] for column in borders))
        odds = log_odds(features(groups, some, context), weights)
        return np.where(_is_crumb(groups, some), np.logaddexp(odds, CRUMB_ODDS), odds)

    return np.concatenate(map_blocks(block, len(borders.first), BLOCK_ROWS))


def _is_crumb(groups: Groups, borders: Borders) -> np.ndarray:
    """Where a tiny group passes VERI's test with a huge one. Among a large cloud's many, the network misses a few."""
    first, second = groups.size[borders.first], groups.size[borders.second]
    small = np.where(first < second, borders.first, borders.second)
    touches = borders.gap < np.log(2) + groups.spacing[small] / groups.size[small]
    return touches & (CRUMB_RATIO * groups.size[small] < np.maximum(first, second))


@cache
def fitted_weights() -> Weights:
    with np.load(WEIGHTS) as file:
        return dict(file)
