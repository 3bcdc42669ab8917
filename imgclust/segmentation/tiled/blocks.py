"""The fixed grid of blocks that an image is worked on in, and reading them."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan

BLOCK_PIXELS = {2: 288**2, 3: 72**3}
HALO = 8  # pixels of context around a block: the blurs reach 7, from the first pixel across a seam

Box = tuple[slice, ...]


class Grid(NamedTuple):
    """Equal blocks that cover an image; the last along each axis may be short. Depends on nothing but geometry."""

    shape: tuple[int, ...]
    block: tuple[int, ...]
    spacing: tuple[float, ...]  # relative to the finest axis

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-size // side) for size, side in zip(self.shape, self.block, strict=True))

    def boxes(self) -> list[Box]:
        """The blocks, in C order."""
        spans = [
            [slice(start, min(start + side, size)) for start in range(0, size, side)]
            for size, side in zip(self.shape, self.block, strict=True)
        ]
        return list(itertools.product(*spans))

    def window(self, box: Box) -> Box:
        """A block with its halo, cut to the image."""
        return tuple(
            slice(max(span.start - HALO, 0), min(span.stop + HALO, size))
            for span, size in zip(box, self.shape, strict=True)
        )


def make_grid(shape: tuple[int, ...], spacing: tuple[float, ...] | None = None) -> Grid:
    steps = spacing or (1.0,) * len(shape)
    finest = min((step for step, size in zip(steps, shape, strict=True) if size > 1), default=1.0)
    budget = float(BLOCK_PIXELS[3 if sum(size > 1 for size in shape) == 3 else 2])
    block = [1] * len(shape)
    for done, axis in enumerate(np.argsort(shape, kind="stable")):  # a short axis leaves its share to the others
        count = math.ceil(shape[axis] / budget ** (1 / (len(shape) - done)) - 1e-9)
        block[axis] = -(-shape[axis] // count)
        budget /= block[axis]
    relative = tuple(round(step / finest, 3) if size > 1 else 1.0 for step, size in zip(steps, shape, strict=True))
    return Grid(tuple(shape), tuple(block), relative)


def read_box(scan: Scan, box: Box, mask: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The samples in a box, channels last and alpha left out, and which of its pixels hold data to use."""
    samples = np.asarray(scan.pixels[box])
    if not scan.axes.endswith("C"):
        samples = samples[..., None]
    valid = np.isfinite(samples).all(-1) if samples.dtype.kind == "f" else np.ones(samples.shape[:-1], bool)
    if scan.alpha:
        valid &= samples[..., -1] != 0
        samples = samples[..., :-1]
    if scan.padding is not None:
        valid &= ~np.asarray(scan.padding[box], bool)
    if mask is not None:
        valid &= np.asarray(mask[box], bool)
    return samples, valid
