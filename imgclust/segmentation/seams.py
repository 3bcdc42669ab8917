"""Joining the blocks' graphs across the faces where blocks meet."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from imgclust.segmentation.atoms import OUTSIDE
from imgclust.segmentation.features import Field
from imgclust.segmentation.graph import LENGTH, ON_SEAM, SEAM, Graph, make_graph, measure_faces
from imgclust.segmentation.tiled.blocks import Grid


class Side(NamedTuple):
    """A block's two faces across one axis, at the pixels that have a usable neighbour in the next block."""

    first: np.ndarray  # labels on the low face
    last: np.ndarray  # labels on the high face
    borders: np.ndarray  # border sums on the high face


class Part(NamedTuple):
    """All that the final merge needs of a block."""

    graph: Graph
    sides: dict[int, Side]  # by the image's axis


def make_part(field: Field, labels: np.ndarray, graph: Graph, grid: Grid) -> Part:
    layout = field.layout
    sides = {}
    for axis in np.flatnonzero(np.greater(grid.counts, 1)).tolist():
        own_axis = axis + 3 - len(grid.shape)
        stride, step = math.prod(layout.shape[own_axis + 1 :].tolist()), layout.spacing[own_axis]
        faces = []
        for end, outward in ((layout.core[own_axis].start, -stride), (layout.core[own_axis].stop - 1, stride)):
            z, y, x = np.ogrid[
                tuple(slice(end, end + 1) if each == own_axis else layout.core[each] for each in range(3))
            ]
            pixels = ((z * layout.shape[1] + y) * layout.shape[2] + x).ravel()
            faces.append(pixels[(labels[pixels] != OUTSIDE) & field.valid[pixels + outward]].astype(np.uint32))
        borders = measure_faces(field.planes, faces[1], stride, step, layout.steps.prod() / step)
        borders[:, ON_SEAM] = borders[:, LENGTH]
        sides[axis] = Side(labels[faces[0]], labels[faces[1]], borders)
    return Part(Graph(*(each.copy() for each in graph)), sides)  # copies let go of the spare capacity


class _Rows:
    """Tables of one layout in one growing buffer. Joining them at the end would hold a slide's graph twice."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def append(self, rows: np.ndarray) -> None:
        self._dtype, self._columns = rows.dtype, rows.shape[1]
        self._bytes += rows.tobytes()

    def array(self) -> np.ndarray:
        return np.frombuffer(self._bytes, self._dtype).reshape(-1, self._columns)


def join_parts(parts: Iterable[Part], grid: Grid) -> tuple[Graph, list[int]]:
    """The whole image's graph, and where each block's regions start in it. A face is dropped as soon as it is used."""
    regions, ends, borders = _Rows(), _Rows(), _Rows()
    starts = [0]
    waiting: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
    for index, (graph, sides) in enumerate(parts):
        start = starts[-1]
        starts.append(start + len(graph.regions))
        regions.append(graph.regions)
        ends.append(graph.ends + np.uint32(start))
        borders.append(graph.borders)
        for axis, side in sides.items():
            if side.last.size:
                waiting[index + math.prod(grid.counts[axis + 1 :]), axis] = side.last + start, side.borders
            if side.first.size:
                before, faces = waiting.pop((index, axis))
                pairs, which = np.unique(before.astype(np.int64) << 32 | side.first + start, return_inverse=True)
                ends.append(np.stack([pairs >> 32, pairs & 0xFFFFFFFF], 1).astype(np.uint32))
                borders.append(np.stack([np.bincount(which, column) for column in faces.T], 1).astype(np.float32))
    whole = regions.array()
    whole[:, SEAM] = 0
    return make_graph(whole, ends.array(), borders.array()), starts
