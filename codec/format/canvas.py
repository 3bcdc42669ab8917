"""The picture as a plane of tree nodes, cut into bands that are coded apart and so at the same time."""

from typing import NamedTuple

import numpy as np

from codec.format.integers import at
from codec.format.lanes import WIDTH
from codec.format.tree import ROOT
from imgclust._jit import kernel
from imgclust._threads import thread_map

MARGIN = 2  # node 0 surrounds each band this deep, so that no look at a neighbour needs a bounds check


class Layout(NamedTuple):
    height: int
    width: int
    band_height: int

    @property
    def stride(self) -> int:
        return self.width + MARGIN

    @property
    def bands(self) -> list[slice]:
        return [slice(y, min(y + self.band_height, self.height)) for y in range(0, self.height, self.band_height)]

    @property
    def size(self) -> int:
        return (self.height + MARGIN * (len(self.bands) + 1)) * self.stride + MARGIN + 2 * WIDTH

    def start(self, band: int) -> int:
        """Where a band's first pixel lies in a plane."""
        return (band * (self.band_height + MARGIN) + MARGIN) * self.stride + MARGIN

    def view(self, plane: np.ndarray, band: int) -> np.ndarray:
        """A band's own pixels, as rows."""
        rows, start = self.bands[band], self.start(band)
        padded = plane[start : start + (rows.stop - rows.start) * self.stride]
        return padded.reshape(-1, self.stride, *plane.shape[1:])[:, : self.width]


class Canvas(NamedTuple):
    """Each node's pixels in each band form a list of row runs, in raster order, so a split never looks at the rest."""

    nodes: np.ndarray  # int32 plane
    links: np.ndarray  # int32 plane: at the start of a run, the start of the next one, or 0
    heads: np.ndarray  # (nodes, bands) int32: the start of the first run, or 0
    stride: int


def new_canvas(layout: Layout) -> Canvas:
    nodes, links = np.zeros(layout.size, np.int32), np.zeros(layout.size, np.int32)
    heads = np.zeros((2, len(layout.bands)), np.int32)
    for band in range(len(layout.bands)):
        layout.view(nodes, band)[:] = ROOT
        heads[ROOT, band] = layout.start(band)
        starts = layout.view(links, band)[:-1, 0]
        starts[:] = layout.start(band) + layout.stride * np.arange(1, len(starts) + 1)
    return Canvas(nodes, links, heads, layout.stride)


def paint(layout: Layout, nodes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The picture in which each pixel is its node's row of `table`."""
    picture = np.empty((layout.height, layout.width, *table.shape[1:]), table.dtype)
    rows = np.ascontiguousarray(table).reshape(len(table), -1).view(np.uint8)
    raw = picture.reshape(layout.height, -1).view(np.uint8)
    thread_map(
        lambda band: _paint(nodes[layout.start(band) :], layout.stride, rows, raw[layout.bands[band]]),
        range(len(layout.bands)),
    )
    return picture


@kernel
def _paint(nodes: np.ndarray, stride: int, table: np.ndarray, picture: np.ndarray) -> None:
    size = table.shape[1]
    for y in range(picture.shape[0]):
        row, out = nodes[y * stride :], picture[y]
        if size == 3:  # the usual case, and much faster in one pass
            for x in range(stride - MARGIN):
                for byte in range(3):
                    out[at(3 * x + byte)] = table[at(row[x]), byte]
        else:
            for byte in range(size):
                for x in range(stride - MARGIN):
                    out[at(x * size + byte)] = table[at(row[x]), byte]
