"""Everything that a command says on standard error: summaries, errors and the progress bar."""

import errno
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

Item = TypeVar("Item")

_BAR_DELAY = 1.0  # seconds; quick work shows no bar
_REDRAW = 0.1  # seconds
_lock = threading.RLock()
_bars: list["_Bar"] = []
_live: Any = None  # rich's display, while there is one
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
    with _lock:
        if _live is None:
            print(line, file=sys.stderr, flush=True)
        else:
            _live.console.out(line, highlight=False)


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


@dataclass(eq=False)
class _Bar:
    step: str
    unit: str
    total: int | None
    start: float = field(default_factory=time.monotonic)
    done: int = 0


def progress(
    items: Iterable[Item], total: int | None = None, unit: str = "file", step: str = "working"
) -> Iterator[Item]:
    """Yield the items, and count them in a bar if standard error is a terminal."""
    if _quiet or not _drawing or not sys.stderr.isatty():
        yield from items
        return
    _bars.append(bar := _Bar(step, unit, total))
    try:
        for item in items:
            yield item
            bar.done += 1
            tick()
    finally:
        with _lock:
            _bars.remove(bar)
            if not _bars:
                close_bars()


def tick() -> None:
    """Draw the bars that have run for a while. Call it now and then while nothing finishes."""
    global _live, _drawn_at
    with _lock:
        now = time.monotonic()
        shown = [bar for bar in _bars if now - bar.start > _BAR_DELAY]
        if not shown or not _drawing or now - _drawn_at < _REDRAW:
            return
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        if _live is None:
            options: dict[str, Any] = {"redirect_stdout": sys.stdout.isatty(), "redirect_stderr": False}
            _live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, **options)
            _live.start()
        table = Table.grid(padding=(0, 1))
        for bar in shown:
            total = None if bar.total == 1 else bar.total  # one long step has no share to show
            seconds = now - bar.start
            count = f"{bar.done}/{total} {bar.unit}s, " if total else ""
            left = f", {timedelta(seconds=round(seconds * (total / bar.done - 1)))} left" if total and bar.done else ""
            clock = timedelta(seconds=round(seconds))
            table.add_row(bar.step, ProgressBar(total, bar.done, width=24), f"{count}{clock}{left}")
        _live.update(table, refresh=True)
        _drawn_at = now


def close_bars() -> None:
    """Wipe the bars, and give the terminal its cursor back."""
    global _live
    with _lock:
        if _live is not None:
            _live.stop()
        _live = None


def leave_bars() -> None:
    """In a forked process, leave all bars to the parent."""
    global _drawing, _live
    _drawing, _live = False, None
