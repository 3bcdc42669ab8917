"""A stage as solid polygons."""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np

from codec.decoding.stage import Stage
from codec.export.screen import screen_colors
from imgclust.regions.outlines import Outlines, trace_outlines

MAX_LAYERS = 12  # each costs a pass over the picture; colours split off deeper than this lie side by side


def write_svg(file: IO[bytes], stage: Stage) -> None:
    """Write a path for each colour, in the order of their splits.

    In an opaque picture a colour's path also covers the colours that came from it, which are drawn on top, so no
    background shows through the seams at any zoom.
    With transparency, or after a finish, the paths lie side by side.
    """
    height, width = stage.header.shape[-2:]
    labels, colors = stage.labels, screen_colors(stage)(stage.palette)
    labels = labels.reshape(height, width)
    stacked = bool((colors[:, 3] == 255).all()) and not stage.is_finish
    layers = _stacked(stage.parents) if stacked else [np.arange(1, len(colors) + 1) * (colors[:, 3] > 0)]
    paths = {0: b"M0 0h%dv%dh-%dz" % (width, height, width)} if stacked else {}
    for layer in layers:
        paths.update(_path_data(trace_outlines(layer.astype(np.int32)[labels])))

    # Smoothed edges would let the background show between paths that lie side by side.
    style = "" if stacked else ' shape-rendering="crispEdges"'
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    file.write(f'<svg xmlns="http://www.w3.org/2000/svg" {size}{style}>\n'.encode())
    for index, (red, green, blue, alpha) in enumerate(colors.tolist()):
        if index in paths:
            opacity = b' fill-opacity="%.4f"' % (alpha / 255) if alpha < 255 else b""
            file.write(b'<path fill="#%02x%02x%02x"%b d="%b"/>\n' % (red, green, blue, opacity, paths[index]))
    file.write(b"</svg>\n")


def _stacked(parents: np.ndarray) -> Iterator[np.ndarray]:
    """For each layer above colour 0, a table from colour to 1 + the colour whose path covers it there, or to 0."""
    depths, under = [0] * len(parents), parents.tolist()
    for color in range(1, len(under)):
        if depths[under[color]] == MAX_LAYERS:
            under[color] = under[under[color]]
        depths[color] = depths[under[color]] + 1
    depth, below, cover = np.array(depths), np.array(under), np.arange(len(under))
    for layer in range(max(depths), 0, -1):
        yield np.where(depth >= layer, cover + 1, 0)
        cover = np.where(depth >= layer, below[cover], cover)


def _path_data(outlines: Outlines) -> Iterator[tuple[int, bytes]]:
    """Each colour's rings, as a point followed by alternating moves along x and y."""
    points, starts = outlines.points, outlines.starts
    moves = np.diff(points[:, 0] + points[:, 1], prepend=0)
    moves[starts[:-1]] = points[starts[:-1], 1]
    numbers = np.insert(moves, starts[:-1], points[starts[:-1], 0])
    commands = np.tile(np.frombuffer(b"v%dh%d", "S3"), len(points) // 2)  # every ring has an even number of points
    commands[starts[:-1]] = b" %d"
    commands = np.insert(commands, starts[:-1], b"M%d")
    names, firsts = np.unique(outlines.labels, return_index=True)
    bounds = [*(starts[firsts] + firsts).tolist(), len(numbers)]
    for name, (start, stop) in zip(names.tolist(), pairwise(bounds), strict=True):
        text = commands[start:stop].tobytes() % tuple(numbers[start:stop].tolist())
        yield name - 1, text.replace(b"M", b"zM")[1:] + b"z"
