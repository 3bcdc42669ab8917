"""Posterising a volume: one colour tree is grown on an excerpt, and each slab then follows its cuts."""

import math

import numpy as np

from codec.encoding.chunks import Splits
from codec.encoding.growth import Goal, Growth, Style, load_picture
from codec.encoding.samples import Samples
from codec.encoding.splits import PLAN, follow_plans
from codec.format.canvas import Layout, new_canvas
from codec.format.container import Header
from codec.format.rangecoder import WINDOW, with_room, written
from codec.format.slabs import map_bands
from codec.format.tree import ROOT
from codec.format.turtle import Wishes, code_boundaries, new_band_coder, shapes_of

EXCERPT = 1 << 19  # pixels
BYTES_A_PIXEL = 26  # while a slab is coded
REACHES = (1.1, 1.6, 4, 16)  # how far past its share of the goal the excerpt goes, until the volume meets it


def posterise_volume(samples: Samples, header: Header, style: Style, goal: Goal, roughly: bool = False) -> Splits:
    """Splits that meet the goal, unless the excerpt has too few colours, or a near miss will do (`roughly`)."""
    excerpt = samples.excerpt(EXCERPT).take()
    share = math.prod(excerpt.shape[:-1]) / math.prod(samples.shape)
    growth = Growth(excerpt, header.depth, style, goal)
    for reach in REACHES:
        before = growth.colors
        growth.goal = goal._replace(error=goal.error * share / reach, nbytes=goal.nbytes * share * reach)
        growth.grow()
        if growth.colors > before or reach == REACHES[0]:
            splits = _follow(samples, header, growth)
        if roughly or splits.errors[-1] <= goal.error or splits.ends[:, -1].sum() > goal.nbytes:
            break
    return splits


def _follow(samples: Samples, header: Header, growth: Growth) -> Splits:
    tree, count = growth.tree, growth.colors
    by_node = np.zeros(2 * count, PLAN)  # a node that is not split has a plan with no scale
    by_node["node"] = np.arange(2 * count)
    for plans in growth.rounds:
        by_node[plans["node"]] = plans

    def write_slab(part: slice) -> tuple[bytes, np.ndarray, np.ndarray]:
        layout = Layout.of_band((part.stop - part.start, *samples.shape[1:]))
        picture, canvas = load_picture(layout, samples.take(part)), new_canvas(layout, count)
        shapes, plans = shapes_of(layout, False), by_node.copy()
        coder, ends = new_band_coder(layout, shapes, writing=True), np.zeros(count, np.int64)
        plans["pixels"] = layout.height * layout.width
        follow_plans(picture, canvas, tree, plans[ROOT : ROOT + 1])
        first = 1
        for made in growth.rounds:
            stop, coder = first + len(made), with_room(coder, 2 * layout.size + 1024)
            wishes = Wishes(picture.wishes, np.zeros(len(made), np.int32), made["scale"].copy())
            code_boundaries(coder, canvas, tree, 0, first, ends[first:stop], wishes, shapes)
            plans["pixels"][2 * first : 2 * stop] = plans["pixels"][made["node"]].repeat(2)
            follow_plans(picture, canvas, tree, plans[2 * first : 2 * stop])
            first = stop
        ends[1:] += WINDOW
        return written(coder), ends, plans["error"]

    streams, ends, errors = zip(*map_bands(write_slab, header.band_slices, header, BYTES_A_PIXEL), strict=True)
    error = np.sum(errors, axis=0)
    changes = error[2:].reshape(-1, 2).sum(axis=1) - error[tree.parents[2 : 2 * count : 2]]
    own = growth.splits()
    return own._replace(
        streams=[own.streams[0], *streams],
        ends=np.vstack([own.ends[0], *ends]),
        errors=np.cumsum(np.append(error[ROOT], changes)),
    )
