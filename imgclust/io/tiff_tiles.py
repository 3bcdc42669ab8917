"""TIFF files that are read and written a few tiles at a time."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import zarr
from zarr.storage import WrapperStore

from imgclust.io.tiff_pages import main_series, open_tiff
from imgclust.threads import thread_map

_STRIP_ROWS = 32


class TiffArray:
    """A file's image as an array that can be sliced in any thread, and sent to other machines."""

    def __init__(self, path: Path) -> None:
        self.key = os.path.abspath(path), path.stat().st_mtime_ns
        array = _open(*self.key)
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks

    def __getitem__(self, box: Any) -> np.ndarray:
        return _open(*self.key)[box]


class _WholeTiles(WrapperStore):
    """Newer Zarr asks for byte ranges of a chunk, which tifffile's store refuses."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        tile = await super().get(key, prototype)
        return tile if tile is None or byte_range is None else tile[byte_range.start : byte_range.end]


@lru_cache(4)  # the index of a slide's tiles is too long to parse for every read
def _open(path: str, modified: int) -> Any:
    return zarr.open(_WholeTiles(main_series(open_tiff(path)).aszarr(level=0)), mode="r")


def in_pieces(pixels: Any, tile: tuple[int, int] | None) -> dict[str, Any]:
    """tifffile's arguments to write a 2-D or 3-D Dask array with Deflate, in tiles or else in strips."""
    layout = {"tile": tile} if tile else {"rowsperstrip": _STRIP_ROWS}
    return {"data": _pieces(pixels, tile), "shape": pixels.shape, "dtype": pixels.dtype} | layout


def _pieces(pixels: Any, tile: tuple[int, int] | None) -> Iterator[bytes]:
    """The compressed pieces in the file's order, computed a band of chunks at a time."""
    height, width = tile or (_STRIP_ROWS, pixels.shape[-1])

    def compress(piece: np.ndarray) -> bytes:
        if tile and piece.shape != tile:
            piece = np.pad(piece, ((0, height - piece.shape[0]), (0, width - piece.shape[1])))
        return bytes(imagecodecs.deflate_encode(piece.tobytes(), level=1))

    if pixels.ndim == 2:
        pixels = pixels.rechunk({0: height * max(1, pixels.chunksize[0] // height)})
    for band in range(pixels.numblocks[0]):
        values = pixels.blocks[band].compute()
        rows, columns = values.shape[-2:]
        corners = [(y, x) for y in range(0, rows, height) for x in range(0, columns, width)]
        planes = values.reshape(-1, rows, columns)
        yield from thread_map(compress, (plane[y : y + height, x : x + width] for plane in planes for y, x in corners))
