"""TIFF files that are read and written a few tiles at a time."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from imgclust.io.tiff import open_tiff

TILE = (512, 512)


class TiffArray:
    """A file's first series as an array that can be sliced in any thread, and sent to other machines."""

    def __init__(self, path: Path) -> None:
        self.key = os.path.abspath(path), path.stat().st_mtime_ns
        array = _open(*self.key)
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks

    def __getitem__(self, box: Any) -> np.ndarray:
        return _open(*self.key)[box]


@lru_cache(4)  # the index of a slide's tiles is too long to parse for every read
def _open(path: str, modified: int) -> Any:
    return zarr.open(open_tiff(path).series[0].aszarr(level=0), mode="r")


def tiles_of(pixels: Any) -> Iterator[np.ndarray]:
    """A 2-D or 3-D Dask array's tiles in TIFF's order, computed a band of chunks at a time."""
    height, width = TILE
    if pixels.ndim == 2:
        pixels = pixels.rechunk({0: height * max(1, pixels.chunksize[0] // height)})
    for band in range(pixels.numblocks[0]):
        values = pixels.blocks[band].compute()
        for plane in values.reshape(-1, *values.shape[-2:]):
            for y in range(0, plane.shape[0], height):
                for x in range(0, plane.shape[1], width):
                    yield plane[y : y + height, x : x + width]
