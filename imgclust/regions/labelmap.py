"""Checking a label map, and numbering it so that kernels can index by label."""

from typing import Any

import numpy as np


def as_labels(labels: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """An array of whole numbers from 0 up, of the given shape."""
    array = np.asarray(labels)
    if array.dtype.kind not in "bui":
        raise ValueError(f"labels are whole numbers, not {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"the labels have shape {array.shape}, but the image has {shape}")
    if array.dtype.kind == "i" and array.min(initial=0) < 0:
        raise ValueError("labels cannot be negative")
    return array


def stored_labels(values: np.ndarray) -> np.ndarray:
    """The values of a label file as int32. Other programs often save labels as floats."""
    if values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        raise ValueError("the labels are not all whole numbers; was the map resampled or smoothed?")
    if not 0 <= values.min().item() <= values.max().item() < 2**31:
        raise ValueError(f"labels run from 0 to {2**31 - 1:,}, and these from {values.min()} to {values.max()}")
    return values.astype(np.int32, order="C")


def look_up(names: np.ndarray, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The value of each label, given the values of some rising names. 0 for any other label."""
    index, present = dense_labels(labels)
    rows = names.searchsorted(present)
    listed = np.append(names, 0)[rows] == present
    return (np.append(values, values.dtype.type(0))[rows] * listed)[index]


def dense_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(index, names)` with `names[index] == labels`, `names[0] == 0`, and hardly more names than pixels.

    `index` is int32, contiguous and writable, so that each kernel is compiled once.
    """
    top = int(labels.max(initial=0))
    if top <= labels.size // 16 + 1024:
        return np.require(labels, np.int32, ["C", "W"]), np.arange(top + 1)
    if top <= 4 * labels.size:  # a table is faster than a sort
        used = np.zeros(top + 1, bool)
        used[0] = used[labels] = True
        return np.ascontiguousarray((np.cumsum(used, dtype=np.int32) - 1)[labels]), np.flatnonzero(used)
    flat = labels.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    names, inverse = np.unique(np.r_[np.zeros(1, flat.dtype), flat[starts]], return_inverse=True)
    return np.repeat(inverse[1:].astype(np.int32), np.diff(starts, append=flat.size)).reshape(labels.shape), names
