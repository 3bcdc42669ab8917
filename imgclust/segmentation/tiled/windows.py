"""Running a function on windows of a scan, in memory or through Dask, and reading what it is given."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.tiled.blocks import Box
from imgclust.threads import thread_map

Result = TypeVar("Result")
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]  # wraps results, given their count and the step's name

# The states of a pixel, which a window's scan carries as its padding.
USED = 0
OUTSIDE = 1  # the file's own padding, where the scanner's view ends
LEFT_OUT = 2  # masked, transparent or not a number
NO_DATA = 3.4e38  # programs write the largest float32, of either sign, for a missing value


class Windows(Protocol):
    def map(self, step: str, jobs: Sequence[tuple[Box, Callable[[Scan], Result]]]) -> Iterable[Result]:
        """For each `(window, function)`, in order, the function's result on the scan of that window."""


@dataclass(frozen=True)
class Slicer:
    """Cuts windows from a scan in memory, and runs them on all cores."""

    scan: Scan
    mask: np.ndarray | None

    def map(self, step: str, jobs: Sequence[tuple[Box, Callable[[Scan], Result]]]) -> Iterable[Result]:
        return thread_map(lambda job: job[1](self._cut(job[0])), jobs)

    def _cut(self, box: Box) -> Scan:
        padding = None if self.scan.padding is None else np.asarray(self.scan.padding[box], bool)
        padding = padding if self.mask is None else with_mask(padding, self.mask[box])
        return replace(self.scan, pixels=self.scan.pixels[box], padding=padding)


def with_mask(padding: Any, mask: Any) -> Any:
    """Each pixel's state, from NumPy or Dask arrays."""
    states = (mask == 0) * np.uint8(LEFT_OUT)
    return states if padding is None else np.maximum(states, padding.astype(np.uint8))


def read_window(scan: Scan, box: Box = ()) -> tuple[np.ndarray, np.ndarray]:
    """The samples in a box, channels last and without alpha, and each pixel's state."""
    samples = scan.samples[box]
    states = np.zeros(samples.shape[:-1], np.uint8) if scan.padding is None else scan.padding[box].astype(np.uint8)
    if samples.dtype.kind == "f":
        sizes = np.abs(samples, dtype=np.promote_types(samples.dtype, np.float32))
        usable = sizes < NO_DATA
        if not usable.all():
            if sizes.itemsize > 4:
                usable |= (sizes > 1.001 * NO_DATA) & (sizes < 1e308)
            states[(states == USED) & ~usable.all(-1)] = LEFT_OUT
    if scan.alpha:
        states[(states == USED) & (samples[..., -1] == 0)] = LEFT_OUT
        samples = samples[..., :-1]
    return samples, states
