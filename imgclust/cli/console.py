"""Everything that a command says on standard error: summaries, errors and the progress bar."""

import errno
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any, TypeVar

Item = TypeVar("Item")

_BAR_DELAY = 1.0  # seconds; quick work shows no bar
_lock = threading.RLock()
_bars: list[Any] = []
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
    with _lock, _bars[0].external_write_mode(file=sys.stderr) if _bars else nullcontext():
        print(line, file=sys.stderr, flush=True)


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
    items: Iterable[Item], total: int | None = None, unit: str = "file", step: str | None = None
) -> Iterator[Item]:
    """Yield the items, and count them in a bar if standard error is a terminal."""
    if _quiet or not _drawing or not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    layout = "working: {elapsed}" if total == 1 else None
    bar = tqdm(
        desc=step, total=total, unit=unit, leave=False, delay=_BAR_DELAY, miniters=0, smoothing=0, bar_format=layout
    )
    _bars.append(bar)
    try:
        for item in items:
            yield item
            bar.update()
    finally:
        with _lock:
            _bars.remove(bar)
            bar.close()


def leave_bars() -> None:
    """In a forked process, leave all bars to the parent."""
    global _drawing
    _drawing = False
    _bars.clear()


def tick() -> None:
    """Keep the bars' clocks running while nothing finishes."""
    with _lock:
        for bar in _bars:
            bar.update(0)
