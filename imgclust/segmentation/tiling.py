"""Running a function on every tile of a Dask image, with only a few tiles in memory at a time."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import dask
import dask.array
import numpy as np
from dask.base import get_scheduler

from imgclust._threads import thread_count
from imgclust.scan import Scan
from imgclust.segmentation.blocks import Box
from imgclust.segmentation.packed import extent, within

Result = TypeVar("Result")
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]  # wraps results, given their count and the step's name

TILES_PER_THREAD = 12  # in one wave: enough that threads seldom wait for the wave's last tile


class Tiler:
    """Cuts windows from a scan whose pixels may be a Dask array. Dask runs them, here or on the current cluster."""

    def __init__(self, scan: Scan, mask: Any = None, progress: Progress | None = None) -> None:
        padding = scan.padding
        if mask is not None:
            outside = dask.array.asarray(mask) == 0
            padding = outside if padding is None else outside | padding
        self._blank = replace(scan, pixels=np.empty(0), padding=None, geometry={})
        self._pixels = _Chunks(scan.pixels)
        self._padding = None if padding is None else _Chunks(padding)
        self._progress = progress

    def map(self, step: str, jobs: Iterable[tuple[Box, Callable[[Scan], Result]]], count: int) -> Iterator[Result]:
        """For each `(window, function)`, in order, the function's result on the scan of that window."""
        tasks = (
            dask.delayed(partial(_on_window, function, self._blank))(
                self._pixels.cut(window),
                self._padding and self._padding.cut(window),
                dask_key_name=f"{step}-{uuid.uuid4().hex}",
            )
            for window, function in jobs
        )
        results = _in_waves(tasks)
        return iter(self._progress(results, count, step) if self._progress else results)


def _in_waves(tasks: Iterator[Any]) -> Iterator[Any]:
    """Results are taken a wave at a time, since all of them together would grow with the image."""
    client = getattr(get_scheduler(), "__self__", None)
    size = 1 if client else TILES_PER_THREAD * thread_count()  # one worker compiles, and the others load its work
    while wave := list(itertools.islice(tasks, size)):
        yield from dask.compute(*wave, optimize_graph=False, num_workers=thread_count())
        if client:
            size = TILES_PER_THREAD * max(1, sum(client.nthreads().values()))


class _Chunks:
    """An array's chunks as tasks. Windows that share a chunk share its task, so a wave reads it once."""

    def __init__(self, array: Any) -> None:
        self._array = array if hasattr(array, "dask") else np.asarray(array)
        if hasattr(array, "dask"):
            self._tasks = array.to_delayed()
            self._edges = [np.cumsum([0, *sizes]).tolist() for sizes in array.chunks]

    def cut(self, window: Box) -> Any:
        if isinstance(self._array, np.ndarray):
            return self._array[window]
        window += tuple(slice(0, size) for size in self._array.shape[len(window) :])
        ranges = [
            range(np.searchsorted(edges, span.start, "right") - 1, np.searchsorted(edges, span.stop))
            for edges, span in zip(self._edges, window, strict=True)
        ]
        indices = list(itertools.product(*ranges))
        boxes = [
            tuple(slice(*edges[at : at + 2]) for edges, at in zip(self._edges, index, strict=True)) for index in indices
        ]
        return dask.delayed(partial(_join, window, boxes), name="window")(*(self._tasks[index] for index in indices))


def _join(window: Box, boxes: list[Box], *chunks: np.ndarray) -> np.ndarray:
    joined = np.empty(extent(window), chunks[0].dtype)
    for box, chunk in zip(boxes, chunks, strict=True):
        joined[within(box, window)] = chunk[within(window, box)]
    return joined


def _on_window(function: Callable[[Scan], Result], blank: Scan, pixels: np.ndarray, padding: Any) -> Result:
    return function(replace(blank, pixels=pixels, padding=padding))
