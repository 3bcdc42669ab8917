"""Cutting a scan into the planes that a model looks at. A volume is taken slice by slice."""

import math
from typing import NamedTuple

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour.lattice import Lattice
from imgclust.segmentation.colour.scale import read_reduced
from imgclust.segmentation.tiled.blocks import Box, Index, cell_box, cells_in, grown, whole
from imgclust.segmentation.tiled.windows import USED
from imgclust.units import MM_PER_UNIT

LONGEST_SIDE, LONGEST_FULL_SIDE = 640, 4096  # of a block, in working pixels and in the scan's
MARGIN = 64  # working pixels of context round it
SLAB_PIXELS, MOST_SLICES = 2**23, 32
THIN = 2.5  # slices fewer than this many pixels apart show much the same


class Planes(NamedTuple):
    shape: tuple[int, ...]
    axes: tuple[int, int]  # those within a plane
    scale: tuple[int, ...]  # the pixels along each axis that make one working pixel
    block: tuple[int, ...]
    thin: bool  # a volume of thin slices

    def boxes(self) -> dict[Index, Box]:
        return {index: cell_box(index, self.block, self.shape) for index in cells_in(whole(self.shape), self.block)}

    def window(self, box: Box, slices: int = 0) -> Box:
        """A box with its margin, and so many more slices on each side."""
        reach = [MARGIN * by if axis in self.axes else slices for axis, by in enumerate(self.scale)]
        return grown(box, reach, self.shape)

    def stacked(self, array: np.ndarray) -> np.ndarray:
        """A view whose first three axes are slices, rows and columns."""
        return array[None] if len(self.shape) == 2 else np.moveaxis(array, 3 - sum(self.axes), 0)

    def in_stack(self, box: Box) -> Box:
        """The box as it lies in a stacked array."""
        slices = slice(0, 1) if len(box) == 2 else box[3 - sum(self.axes)]
        return slices, box[self.axes[0]], box[self.axes[1]]

    def read(self, lattice: Lattice, scan: Scan) -> np.ndarray:
        """A window's lattice values at the working scale, stacked, and NaN where it has none."""
        values, states = read_reduced(scan, lattice, self.scale)
        values[states != USED] = np.nan
        return self.stacked(values)


def plane_of(scan: Scan) -> tuple[int, int]:
    """The last two axes, unless one of them is much the coarsest, or one pixel long."""
    shape, steps = scan.spatial_shape, scan.spacing or (1, 1, 1)
    if len(shape) == 2:
        return 0, 1
    across = max(range(3), key=lambda axis: (shape[axis] == 1, steps[axis] * (1.5 if axis == 0 else 1)))
    return int(across == 0), 2 - (across == 2)


def pixel_size(scan: Scan) -> float:
    """The shorter side of a pixel within a plane, in mm, or 0 if that is not known."""
    steps = [scan.spacing[axis] for axis in plane_of(scan)] if scan.spacing else [0]
    return min(steps) * MM_PER_UNIT.get(scan.unit or "", 0)


def planes_of(scan: Scan, zoom: float) -> Planes:
    """`zoom` pixels along the finer axis of a plane make a working pixel, or as near to that as whole ones come."""
    shape, axes = scan.spatial_shape, plane_of(scan)
    steps = np.array(scan.spacing or np.ones(len(shape)))
    steps = steps / steps[list(axes)].min()
    scale, block = [1] * len(shape), [1] * len(shape)
    for axis in axes:
        scale[axis] = by = min(max(round(zoom / steps[axis]), 1), shape[axis], LONGEST_FULL_SIDE // MARGIN)
        size = math.ceil(shape[axis] / by)
        block[axis] = by * math.ceil(size / math.ceil(size / min(LONGEST_SIDE, LONGEST_FULL_SIDE // by)))
    thin = False
    for axis in {*range(len(shape))} - {*axes}:
        block[axis] = min(max(SLAB_PIXELS // math.prod(block), 1), MOST_SLICES, shape[axis])
        thin = bool(steps[axis] < THIN * max(zoom, 1))
    return Planes(shape, axes, tuple(scale), tuple(block), thin)
