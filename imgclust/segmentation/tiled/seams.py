"""Joining the blocks' graphs where the blocks meet."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from imgclust.segmentation.grouping.graph import Graph, contract
from imgclust.segmentation.tiled.blocks import Grid, extent
from imgclust.segmentation.tiled.packed import unpack


class Part(NamedTuple):
    """All that is kept of a block."""

    pieces: bytes  # packed, at full size; from 1, with 0 for pixels left out
    working: bytes  # the same at the working scale
    graph: Graph  # its pieces, from 0. Borders that end beyond them lead to the pixels at `places`
    places: np.ndarray  # of working pixels in other blocks, counted from the image's corner; one row for each axis


class _Rows:
    """Tables of one layout in one growing buffer. Joining them at the end would hold a slide's graph twice."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def append(self, rows: np.ndarray) -> None:
        self._dtype, self._columns = rows.dtype, rows.shape[1]
        self._bytes += rows.tobytes()

    def array(self) -> np.ndarray:
        return np.frombuffer(self._bytes, self._dtype).reshape(-1, self._columns)


def join_parts(parts: Iterable[Part], grid: Grid) -> tuple[Graph, list[bytes], list[int]]:
    """The whole image's graph, each block's packed pieces, and where those start in it. Parts come in C order."""
    boxes = [grid.reduced(box) for box in grid.boxes().values()]
    side = np.array(grid.block)[:, None] // np.array(grid.scale)[:, None]
    counts = -(-np.array(grid.shape) // grid.block)
    regions, ends, borders = _Rows(), _Rows(), _Rows()
    pieces, working, starts = [], [], [0]
    waiting = defaultdict(list)  # borders that lead into each block, until it has come
    for number, part in enumerate(parts):
        graph, start = part.graph, starts[-1]
        starts.append(start + len(graph.regions))
        pieces.append(part.pieces)
        working.append(part.working)
        inner = graph.ends[:, 1] < len(graph.regions)
        regions.append(graph.regions)
        ends.append(graph.ends[inner] + np.int32(start))
        borders.append(graph.borders[inner])
        own, sums = graph.ends[~inner, 0] + np.int32(start), graph.borders[~inner]
        cells, places = np.divmod(part.places[:, graph.ends[~inner, 1] - len(graph.regions)], side)
        targets = np.ravel_multi_index(tuple(cells), counts)
        for target in np.unique(targets).tolist():
            rows = targets == target
            waiting[target].append(
                (own[rows], np.ravel_multi_index(tuple(places[:, rows]), extent(boxes[target])), sums[rows])
            )
        for target in [each for each in waiting if each <= number]:
            own, places, sums = (np.concatenate(each) for each in zip(*waiting.pop(target), strict=True))
            other = unpack(working[target], (-1,))[places] + np.int32(starts[target] - 1)
            pairs, which = np.unique(own.astype(np.int64) << 32 | other, return_inverse=True)
            ends.append(np.stack([pairs >> 32, pairs & 0xFFFFFFFF], 1).astype(np.int32))
            borders.append(np.stack([np.bincount(which, column) for column in sums.T], 1).astype(np.float32))
    graph = Graph(regions.array(), ends.array(), borders.array())
    # Two blocks can each have a border into the other, and those are one.
    return contract(graph, np.arange(starts[-1], dtype=np.int32), starts[-1], overwrite=True), pieces, starts
