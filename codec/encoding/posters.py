"""Streams that stop at a limit."""

import math
from dataclasses import replace

import numpy as np

from codec.encoding.chunks import Encoded, Splits, assemble
from codec.encoding.growth import Goal, Growth, Style
from codec.encoding.samples import Samples
from codec.encoding.volumes import posterise_volume
from codec.format.container import MAX_CELL, Header

CELLS_A_BYTE = (8, 16, 32, 64, 128)  # the coarse grids that a small cap on bytes tries
MIN_PIXELS_A_BYTE = 200  # under a larger cap, pixels are never joined
WORTH_COARSENESS = 0.93  # of the error; blocks are less pleasant to look at than their error says


def posterise(samples: Samples, header: Header, style: Style, goal: Goal, roughly: bool = False) -> Splits:
    """Split until the goal is met, and perhaps a little further. A volume may fall short."""
    if header.depth:
        return posterise_volume(samples, header, style, goal, roughly).until(goal.error)
    growth = Growth(samples.take(), header.band_height, style, goal)
    if not growth.grow() and style.strength and not roughly:  # smoothing stranded a pixel in a colour not its own
        del growth
        return posterise(samples, header, style._replace(strength=0.0), goal)
    return growth.splits().until(goal.error)


def encode_poster(samples: Samples, header: Header, metadata: bytes, style: Style, goal: Goal) -> Encoded:
    """The best stream within the goal. For few bytes, long outlines cost too much, so it also tries coarser pixels."""
    best = assemble(header, metadata, posterise(samples, header, style, goal), goal.nbytes)
    pixels = math.prod(header.shape)
    if header.depth or best.error <= goal.error or pixels < MIN_PIXELS_A_BYTE * goal.nbytes:
        return best
    bar = best.error * WORTH_COARSENESS
    for cell in sorted({min(round(math.sqrt(pixels / (each * goal.nbytes))), MAX_CELL) for each in CELLS_A_BYTE} - {1}):
        made = _encode_coarse(samples.take(), replace(header, cell=cell, exact=False), metadata, style, goal)
        if made.error < bar and len(made.data) <= goal.nbytes:
            best, bar = made, made.error
    return best


def _encode_coarse(samples: np.ndarray, header: Header, metadata: bytes, style: Style, goal: Goal) -> Encoded:
    rows, columns = (np.arange(0, side, header.cell) for side in header.shape)
    areas = np.outer(np.diff(rows, append=header.height), np.diff(columns, append=header.width))[..., None]
    sums = np.array([np.add.reduceat(samples[y : y + header.cell].sum(axis=0), columns) for y in rows], float)
    squares = sum(float(np.square(samples[y : y + header.cell], dtype=float).sum()) for y in rows)
    header = replace(header, band_height=len(rows))
    growth = Growth(np.rint(sums / areas).astype(samples.dtype), len(rows), style, goal._replace(error=0))
    growth.grow()
    made = assemble(header, metadata, growth.splits(), goal.nbytes)
    nodes = np.arange(2 * growth.colors)
    for node in nodes[2 * made.header.colors :]:  # those that did not fit are shown as the ones they came from
        nodes[node] = nodes[growth.tree.parents[node]]
    shown = growth.tree.colors[nodes[growth.layout.view(growth.canvas.nodes)], : header.channels].astype(float)
    return made._replace(error=squares + float(np.sum(shown * (areas * shown - 2 * sums))))
