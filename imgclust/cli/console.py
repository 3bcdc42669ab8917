"""Everything that a command says on standard error: summaries, errors and the progress bar."""

import errno
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")

_BAR_DELAY = 1.0  # seconds; quick work shows no bar
_REDRAW = 0.1  # seconds
_lock = threading.RLock()
_bars: Any = None  # rich's Progress, while anything is counted
_drawn_at = 0.0
_said: set[str] = set()
_name, _quiet, _drawing = "imgclust", True, True


def begin(name: str, quiet: bool) -> None:
    global _name, _quiet
    _name, _quiet = name, quiet


def say(text: str) -> None:
    if not _quiet:
        _print(text)


def note_once(text: str) -> None:
    if text not in _said:
        _said.add(text)
        say(f"{_name}: {text}")


def error(text: str) -> None:
    _print(f"{_name}: {text}")


def _print(text: str) -> None:
    # A file's name may hold line breaks or terminal escapes.
    line = "".join(char if char.isprintable() else " " if char.isspace() else ascii(char)[1:-1] for char in text)
    with _lock, suppress(OSError):  # the work goes on when nobody listens
        if _bars is None:
            print(line, file=sys.stderr, flush=True)
        else:
            _bars.console.out(line, highlight=False)


def explain(problem: BaseException, subject: object = None) -> str:
    """The cause in words, after the name of the file that it concerns. IMGCLUST_DEBUG=1 raises it instead."""
    if os.environ.get("IMGCLUST_DEBUG"):
        raise problem
    if isinstance(problem, OSError) and problem.strerror:
        cause = problem.strerror[0].lower() + problem.strerror[1:]
        text = f"{problem.filename}: {cause}" if problem.filename else cause
        if problem.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            text = f"cannot write the output: {cause}"
    elif isinstance(problem, MemoryError):
        text = "not enough memory"
    elif isinstance(problem, ValueError | OSError | ImportError):
        text = re.sub(r"\s*\n\s*", " ", str(problem))
    else:
        text = f"unexpected {type(problem).__name__}: {problem} (IMGCLUST_DEBUG=1 shows where)"
    return text if subject is None else f"{subject}: " + text.removeprefix(f"{getattr(subject, 'path', subject)}: ")


def tidy_warnings() -> None:
    """Show warnings as one line, and drop the file libraries' remarks on harmless oddities."""
    import logging

    warnings.showwarning = lambda message, *_, **__: say(f"{_name}: warning: {message}")
    warnings.filterwarnings("ignore", module=r"(PIL|pydicom|nibabel|tifffile|zarr|dask|distributed)\b")
    logging.lastResort = logging.NullHandler()


def progress(
    items: Iterable[Item], total: int | None = None, unit: str = "file", step: str = "working"
) -> Iterator[Item]:
    """Yield the items, and count them in a bar if standard error is a terminal."""
    if _quiet or not _drawing or not sys.stderr.isatty():
        yield from items
        return
    with _lock:
        bars = _open_bars()
        # One long step has no share to show.
        task = bars.add_task(step, total=None if total == 1 else total, visible=False, unit=unit)
    try:
        for item in items:
            yield item
            bars.advance(task)
            tick()
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                close_bars()


def _open_bars() -> Any:
    global _bars
    if _bars is None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

        _bars = Progress(
            "{task.description}",
            BarColumn(24),
            TaskProgressColumn("{task.completed}/{task.total} {task.fields[unit]}s"),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,  # a thread that draws could hold a lock just as a batch forks
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            redirect_stderr=False,
        )
    return _bars


def tick() -> None:
    """Draw the bars that have run for a while. Call it now and then while nothing finishes."""
    global _drawn_at
    with _lock:
        if _bars is None or time.monotonic() - _drawn_at < _REDRAW:
            return
        _drawn_at = time.monotonic()
        for task in _bars.tasks:
            if task.elapsed > _BAR_DELAY:
                _bars.update(task.id, visible=True)
                _bars.start()
        _bars.refresh()


def close_bars() -> None:
    """Wipe the bars, and give the terminal its cursor back."""
    global _bars
    with _lock:
        if _bars is not None:
            _bars.live.stop()
        _bars = None


def leave_bars() -> None:
    """In a forked process, leave all bars to the parent."""
    global _drawing, _bars
    _drawing, _bars = False, None
