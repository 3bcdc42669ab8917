"""Spreading kernels over the cores. Results never depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


def thread_count() -> int:
    """The threads that this one may use: IMGCLUST_THREADS, or one for each core that the process has."""
    if getattr(_local, "alone", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("IMGCLUST_THREADS") or cores))


def work_alone() -> None:
    """Keep the calling thread's work on that thread, because its siblings already fill the cores."""
    _local.alone = True


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`list(map(function, items))` on all cores."""
    items = list(items)
    threads = thread_count() if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    return list(_pool(threads, os.getpid()).map(function, items))


@cache
def _pool(threads: int, pid: int) -> ThreadPoolExecutor:
    # Keyed on the process, since a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, initializer=work_alone)
