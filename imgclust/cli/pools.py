"""Three places to run tasks: threads, copies of this process, and a Dask cluster. Each yields them as they finish."""

import os
import queue
import signal
import sys
import threading
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from imgclust._extras import need_dask_extra
from imgclust.cli import console
from imgclust.threads import thread_count, work_alone

Tasks = dict[int, Callable[[], Any]]
Finished = Generator[tuple[int, Future[Any]], None, None]

CAN_FORK = sys.platform == "linux"  # elsewhere the system's libraries do not survive it
_TICK, _CONNECT, _COMPILE = 0.25, 10, 30  # seconds
_AHEAD = 3  # tasks handed out for each core, so that none waits for its next
_inherited: Tasks = {}


def on_threads(tasks: Tasks, cores: int) -> Finished:
    """Even one task gets a thread, which leaves this one free for Ctrl-C and the progress bar."""
    pool = ThreadPoolExecutor(cores, initializer=work_alone if min(cores, len(tasks)) >= thread_count() else None)
    try:
        yield from _as_finished({pool.submit(task): index for index, task in tasks.items()})
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def on_forks(tasks: Tasks, cores: int) -> Finished:
    """Small images spend too long in Python to share one interpreter. A fork starts with the kernels loaded so far."""
    waiting = deque(tasks)
    while waiting:
        lost = yield from _until_one_dies(tasks, waiting, cores)
        # A death takes the whole pool down. Alone, each of its tasks has all the memory, and only itself to blame.
        for index in lost:
            yield from (yield from _until_one_dies(tasks, deque([index]), 1)).items()


def _until_one_dies(
    tasks: Tasks, waiting: deque[int], cores: int
) -> Generator[tuple[int, Future[Any]], None, dict[int, Future[Any]]]:
    """Take tasks from `waiting`, and run them in one pool. Returns those that went down with it."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    running: dict[Future[Any], int] = {}
    lost: dict[int, Future[Any]] = {}
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _start_fork, (tasks,)) as pool:
        try:
            while True:
                with suppress(BrokenExecutor):
                    while waiting and len(running) < _AHEAD * cores:
                        future = pool.submit(_run_inherited, waiting[0])
                        running[future] = waiting.popleft()
                if not running:
                    return lost
                for future in wait(running, _TICK, FIRST_COMPLETED).done:
                    if isinstance(future.exception(), BrokenExecutor):
                        lost[running.pop(future)] = future
                    else:
                        yield running.pop(future), future
                console.tick()
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
            raise


def _start_fork(tasks: Tasks) -> None:
    import multiprocessing

    def follow_parent(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, args=[multiprocessing.parent_process()], daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its forks and tidies up after them
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _inherited.update(tasks)
    work_alone()
    console.leave_bars()


def _run_inherited(index: int) -> Any:
    return _inherited[index]()


def connect(address: str) -> Any:
    """A client, which while it is open also takes all Dask work of this process."""
    need_dask_extra("--scheduler")
    import logging

    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs, with tracebacks, what it also raises
    try:
        client = Client(address, timeout=_CONNECT)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from error
    if not client.nthreads():
        console.note_once(f"waiting for workers to join {address}")
    return client


def on_cluster(tasks: Tasks, client: Any) -> Finished:
    executor = client.get_executor(pure=False)
    futures = {}
    for index, task in tasks.items():
        futures[executor.submit(task)] = index
        if len(futures) == 1:  # a head start, so that one worker compiles and the others load its work
            wait(futures, timeout=_COMPILE)
    yield from _as_finished(futures)


def absolute(value: Any) -> Any:
    """The value with every path in it made absolute, since a cluster's workers have a working folder of their own."""
    if isinstance(value, Path):
        return value.absolute()
    if isinstance(value, Namespace):
        return Namespace(**{name: absolute(each) for name, each in vars(value).items()})
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(absolute, value))
    return value


def _as_finished(futures: dict[Future[Any], int]) -> Finished:
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    while futures:
        try:
            future = finished.get(timeout=_TICK)
        except queue.Empty:
            console.tick()
        else:
            yield futures.pop(future), future
