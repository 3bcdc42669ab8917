"""The picture as a plane of tree nodes, cut into bands that are coded apart and so at the same time."""

from typing import NamedTuple

import numpy as np

from codec.format.integers import at
from codec.format.lanes import WIDEST
from codec.format.tree import ROOT
from imgclust.jit import kernel

MARGIN = 2  # node 0 surrounds each band this deep, so that no look at a neighbour needs a bounds check


class Layout(NamedTuple):
    """Where pixels lie in a plane: in parts of `part_height` rows, with a margin between them.

    The parts are the bands of a picture, or with `slab` the slices of one band of a volume.
    """

    height: int
    width: int
    part_height: int
    slab: bool = False

    @classmethod
    def of_band(cls, shape: tuple[int, ...]) -> "Layout":
        """For one band alone, of (rows, columns) or (slices, rows, columns)."""
        return cls(int(np.prod(shape[:-1])), shape[-1], shape[-2], len(shape) == 3)

    @property
    def stride(self) -> int:
        return self.width + MARGIN

    @property
    def behind(self) -> int:
        """How far back a pixel's place in the slice before lies; 0 in a picture."""
        return (self.part_height + MARGIN) * self.stride * self.slab

    @property
    def parts(self) -> list[slice]:
        return [slice(y, min(y + self.part_height, self.height)) for y in range(0, self.height, self.part_height)]

    @property
    def size(self) -> int:
        return self.start(0) + (self.height + MARGIN * -(-self.height // self.part_height)) * self.stride + WIDEST

    def start(self, part: int) -> int:
        """Where a part's first pixel lies in a plane."""
        return MARGIN * self.behind + (part * (self.part_height + MARGIN) + MARGIN) * self.stride + MARGIN

    def view(self, plane: np.ndarray, band: int = 0) -> np.ndarray:
        """A band's own pixels: as rows, or a slab's as slices."""
        start, rest = self.start(band), plane.shape[1:]
        if self.slab:
            padded = plane[start : start + self.height // self.part_height * self.behind]
            return padded.reshape(-1, self.part_height + MARGIN, self.stride, *rest)[:, :-MARGIN, :-MARGIN]
        rows = min(self.part_height, self.height - band * self.part_height)
        return plane[start : start + rows * self.stride].reshape(rows, self.stride, *rest)[:, :-MARGIN]


class Canvas(NamedTuple):
    """Each node's pixels in each band form a list of row runs, in raster order, so a split never looks at the rest."""

    nodes: np.ndarray  # int32 plane
    links: np.ndarray  # int32 plane: at the start of a run, the start of the next one, or 0
    heads: np.ndarray  # (nodes, bands) int32: the start of the first run, or 0
    stride: int


def new_canvas(layout: Layout, colors: int = 1) -> Canvas:
    """All pixels in the first node, and room for so many colours."""
    nodes, links = np.zeros(layout.size, np.int32), np.zeros(layout.size, np.int32)
    heads = np.zeros((2 * colors, 1 if layout.slab else len(layout.parts)), np.int32)
    for band in range(heads.shape[1]):
        own = layout.view(nodes, band)
        own[...] = ROOT
        rows = np.arange(own.size // layout.width)
        starts = layout.start(band) + layout.stride * (rows + rows // layout.part_height * MARGIN)
        heads[ROOT, band], links[starts[:-1]] = starts[0], starts[1:]
    return Canvas(nodes, links, heads, layout.stride)


def paint(layout: Layout, nodes: np.ndarray, table: np.ndarray, out: np.ndarray, first: int = 0) -> None:
    """Give each pixel of `out` its node's row of `table`. `out` is a band's rows, or a slab's slices from `first`."""
    if table.ndim == 1:  # whole items go faster than their bytes
        table, out = (array.view(f"u{table.itemsize}") for array in (table, out))
    else:
        table, out = table.view(np.uint8), out.view(np.uint8)
    rows = out.reshape(-1, layout.part_height, layout.width * table[0].size)
    _paint(nodes[layout.start(first) :], layout.stride, table.reshape(len(table), -1), rows)


@kernel(_nrt=False)
def _paint(nodes: np.ndarray, stride: int, table: np.ndarray, out: np.ndarray) -> None:
    size = table.shape[1]
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            start = (z * (out.shape[1] + MARGIN) + y) * stride
            if size == 1:  # the usual sizes are much faster with loops of their own
                for x in range(stride - MARGIN):
                    out[z, y, at(x)] = table[at(nodes[at(start + x)]), 0]
            elif size == 3:
                for x in range(stride - MARGIN):
                    for part in range(3):
                        out[z, y, at(3 * x + part)] = table[at(nodes[at(start + x)]), part]
            else:
                for part in range(size):
                    for x in range(stride - MARGIN):
                        out[z, y, at(x * size + part)] = table[at(nodes[at(start + x)]), part]
