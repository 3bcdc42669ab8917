"""Spreading kernels over the cores. Results never depend on how many there are."""

import concurrent.futures
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


def thread_count() -> int:
    """The threads that this one may use: IMGCLUST_THREADS, or one for each core that the process has."""
    if getattr(_local, "alone", False) or not threading.main_thread().is_alive():  # its end closes all pools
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
    futures = []
    if threads > 1:
        with suppress(RuntimeError):  # the main thread has ended since
            pool = _pool(threads, os.getpid())
            for item in items:
                futures.append(pool.submit(function, item))
    try:
        return [future.result() for future in futures] + [function(item) for item in items[len(futures) :]]
    finally:
        for future in futures:
            future.cancel()


@cache
def _pool(threads: int, pid: int) -> concurrent.futures.Executor:
    # Keyed on the process, since a forked child inherits the pool without its threads.
    return concurrent.futures.ThreadPoolExecutor(threads, initializer=work_alone)
