"""Files as Dask arrays."""

import math
import uuid
from typing import Any

import dask.array
import numpy as np

_PIXELS = 1 << 20  # smaller reads cost more in scheduling than in reading
_SLAB = 1 << 25  # pixels


class _Checked:
    """Reads happen long after the file was opened, so they report damage themselves."""

    def __init__(self, source: Any) -> None:
        self.source, self.shape, self.dtype, self.ndim = source, source.shape, source.dtype, len(source.shape)

    def __getitem__(self, box: Any) -> np.ndarray:
        try:
            return self.source[box]
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"damaged or unreadable pixel data ({error})") from error


def lazy_array(source: Any, letters: str) -> Any:
    """A Dask array over anything with `shape`, `dtype`, `chunks` and slicing, in groups of whole stored chunks."""
    chunks = [
        size if letter == "C" else step for size, step, letter in zip(source.shape, source.chunks, letters, strict=True)
    ]
    spatial = [axis for axis, letter in enumerate(letters) if letter in "ZYX"]
    while math.prod(chunks[axis] for axis in spatial) < _PIXELS:
        short = [axis for axis in spatial if chunks[axis] < source.shape[axis]]
        if not short:
            break
        chunks[min(short, key=chunks.__getitem__)] *= 2
    meta = np.empty((0,) * len(chunks), source.dtype)
    return dask.array.from_array(_Checked(source), chunks, name=f"read-{uuid.uuid4().hex}", fancy=False, meta=meta)


def label_chunks(shape: tuple[int, ...], format: str | None) -> tuple[int, ...]:
    """Chunks of a size that viewers fetch quickly. TIFF is written a slab of whole pages at a time."""
    depth = max(1, min(64, _SLAB // math.prod(shape[-2:]))) if format == "tiff" else 64
    return tuple(map(min, shape, (1024, 1024) if len(shape) == 2 else (depth, 256, 256)))
