"""Running a function on every tile of a Dask image, with only a few tiles in memory at a time."""

import itertools
import math
import uuid
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from dask.base import get_scheduler

from imgclust.scan import Scan
from imgclust.segmentation.tiled.blocks import Box, Index, extent, within
from imgclust.segmentation.tiled.windows import Progress, Result, with_mask
from imgclust.threads import thread_count

WAVE_PIXELS = 30_000_000  # for each thread: enough that threads seldom wait for a wave's last window


class Tiler:
    """Cuts windows from a scan whose pixels are a Dask array. Dask runs them, here or on the current cluster."""

    def __init__(self, scan: Scan, mask: Any = None, progress: Progress | None = None) -> None:
        padding = scan.padding if mask is None else with_mask(scan.padding, dask.array.asarray(mask))
        self._blank = replace(scan, pixels=np.empty(0), padding=None, geometry={})
        self._pixels = _Chunks(scan.pixels)
        self._padding = None if padding is None else _Chunks(padding)
        self._progress = progress

    def map(self, step: str, jobs: Sequence[tuple[Box, Callable[[Scan], Result]]]) -> Iterable[Result]:
        """For each `(window, function)`, in order, the function's result on the scan of that window."""
        results = self._in_waves(step, iter(jobs), WAVE_PIXELS // math.prod(extent(jobs[0][0])) + 1 if jobs else 0)
        return self._progress(results, len(jobs), step) if self._progress else results

    def _in_waves(self, step: str, jobs: Iterator[tuple[Box, Callable[[Scan], Result]]], each: int) -> Iterator[Result]:
        """Results are taken a wave at a time, since all of them together would grow with the image."""
        client = getattr(get_scheduler(), "__self__", None)
        size = 1 if client else each * thread_count()  # one worker compiles, and the others load its work
        while wave := list(itertools.islice(jobs, size)):
            windows = [window for window, _ in wave]
            paddings = self._padding.cut(windows) if self._padding else [None] * len(wave)
            tasks = [
                _task(step, partial(_on_window, function, self._blank), pixels, padding)
                for (_, function), pixels, padding in zip(wave, self._pixels.cut(windows), paddings, strict=True)
            ]
            yield from dask.compute(*tasks, optimize_graph=False, num_workers=thread_count())
            if client:
                size = each * max(1, sum(client.nthreads().values()))


class _Chunks:
    """A Dask array's chunks as tasks. A wave reads each once, and keeps only the part that its windows need."""

    def __init__(self, array: Any) -> None:
        array = dask.array.asarray(array)
        self._tasks = array.to_delayed()
        self._edges = [np.cumsum([0, *sizes]).tolist() for sizes in array.chunks]

    def cut(self, windows: list[Box]) -> list[Any]:
        channels = tuple(slice(0, edges[-1]) for edges in self._edges[len(windows[0]) :])
        windows = [window + channels for window in windows]
        users = defaultdict(list)
        for window in windows:
            for index in self._touched(window):
                users[index].append(window)
        crops = {index: self._crop(index, each) for index, each in users.items()}
        tasks = []
        for window in windows:
            boxes, parts = zip(*(crops[index] for index in self._touched(window)), strict=True)
            tasks.append(_task("window", partial(_join, window, boxes), *parts))
        return tasks

    def _touched(self, window: Box) -> Iterator[Index]:
        ranges = [
            range(bisect_right(edges, span.start) - 1, bisect_left(edges, span.stop))
            for edges, span in zip(self._edges, window, strict=True)
        ]
        return itertools.product(*ranges)

    def _crop(self, index: Index, windows: list[Box]) -> tuple[Box, Any]:
        """What to keep of a chunk, and its task. Volumes are often stored as whole planes, far wider than a wave."""
        chunk = tuple(slice(*edges[at : at + 2]) for edges, at in zip(self._edges, index, strict=True))
        needed = tuple(
            slice(max(own.start, min(span.start for span in spans)), min(own.stop, max(span.stop for span in spans)))
            for own, *spans in zip(chunk, *windows, strict=True)
        )
        if 2 * math.prod(extent(needed)) > math.prod(extent(chunk)):
            return chunk, self._tasks[index]
        return needed, _task("crop", partial(_join, needed, [chunk]), self._tasks[index])


def _task(step: str, function: Callable[..., Any], *inputs: Any) -> Any:
    """A task that Dask's dashboard shows under the step's name."""
    return dask.delayed(function, name=step)(*inputs, dask_key_name=f"{step}-{uuid.uuid4().hex}")


def _join(window: Box, boxes: Sequence[Box], *chunks: np.ndarray) -> np.ndarray:
    joined = np.empty(extent(window), chunks[0].dtype)
    for box, chunk in zip(boxes, chunks, strict=True):
        joined[within(box, window)] = chunk[within(window, box)]
    return joined


def _on_window(function: Callable[[Scan], Result], blank: Scan, pixels: np.ndarray, padding: Any) -> Result:
    return function(replace(blank, pixels=pixels, padding=padding))
