"""Fitting the number types of files and of Pillow into a stream's, without changing a value."""

import numpy as np

from codec.format.container import DTYPES


def storable(pixels: np.ndarray) -> np.ndarray:
    """The same values as uint8, uint16 or int16, or a ValueError that says why not. True and False become 255 and 0."""
    if pixels.dtype.newbyteorder("=") in DTYPES:
        return pixels
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    if pixels.dtype.kind == "f" and not np.array_equal(pixels, np.rint(pixels)):
        raise ValueError(f"its {pixels.dtype} values include fractions or NaN, and a stream holds whole numbers only")
    low, high = pixels.min().item(), pixels.max().item()
    for dtype in (np.uint16, np.int16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return pixels.astype(dtype)
    raise ValueError(f"its values run from {low:.10g} to {high:.10g}, which the 16 bits of a stream cannot hold")
