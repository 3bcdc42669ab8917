"""Outputs that appear whole or not at all."""

import filecmp
import io
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

STDIO = Path("-")

_lock = threading.Lock()
_open: set["Staging"] = set()


class Guard(NamedTuple):
    """What one run's stagings share."""

    inputs: frozenset[tuple[int, int]]  # as `identity` gives them
    prefix: str  # of its hidden folders

    @classmethod
    def of(cls, inputs: Iterable[Path]) -> "Guard":
        return cls(frozenset(filter(None, map(identity, inputs))), f".imgclust-{os.urandom(4).hex()}-")

    def refuse(self, output: Path) -> None:
        if identity(output) in self.inputs:
            raise ValueError(f"{output} is an input, and is never replaced")

    def sweep(self, folders: Iterable[Path]) -> None:
        """Delete the drafts of workers that died."""
        for folder in folders:
            for drafts in folder.glob(self.prefix + "*"):
                shutil.rmtree(drafts, ignore_errors=True)


class Staging:
    """One input's outputs. They are written in hidden folders, and all moved into place if the block ends well."""

    def __init__(self, force: bool, guard: Guard) -> None:
        self.force = force
        self.guard = guard
        self.drafts: dict[Path, Path] = {}
        self._folders: dict[Path, Path] = {}
        self._outdated: list[Path] = []

    def path(self, output: Path) -> Path:
        """Where to write the file or folder that will become `output`. It has the same name."""
        self.guard.refuse(output)
        folder = Path(tempfile.gettempdir()) if is_stream(output) else output.parent
        with _lock:
            if folder not in self._folders:
                try:
                    folder.mkdir(parents=True, exist_ok=True)
                    self._folders[folder] = Path(tempfile.mkdtemp(".part", self.guard.prefix, folder))
                except OSError as error:
                    raise ValueError(f"cannot write in {folder}: {str(error.strerror).lower()}") from error
            self.drafts[output] = self._folders[folder] / output.name
        return self.drafts[output]

    def outdate(self, output: Path) -> None:
        """`output` was planned but has another name this time, so --force deletes an old one."""
        self._outdated.append(output)

    @contextmanager
    def open(self, output: Path) -> Iterator[BinaryIO]:
        """A binary stream to `output`, which may be "-" for standard output."""
        if output == STDIO and isinstance(sys.stdout.buffer, io.RawIOBase):
            # As under PYTHONUNBUFFERED. A raw write may take only part of the bytes, and not say so.
            with open(sys.stdout.fileno(), "wb", closefd=False) as file:
                yield file
        elif output == STDIO:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with self.path(output).open("wb") as file:
                yield file

    def __enter__(self) -> Self:
        with _lock:
            _open.add(self)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with _lock:
            try:
                if failure is None:
                    with _alone_in(output.parent for output in self.drafts if not is_stream(output)):
                        self._publish()
                    for output in filter(is_stream, self.drafts):
                        output.write_bytes(self.drafts[output].read_bytes())
            finally:
                self._discard()
                _open.discard(self)

    def _publish(self) -> None:
        drafts = {output: draft for output, draft in self.drafts.items() if not is_stream(output)}
        there = [output for output in drafts if os.path.lexists(output)]
        for output in there:
            # An equal file is what an interrupted run left, or a cluster's first try at this input.
            if not self.force and not _equal(drafts[output], output):
                raise ValueError(exists_message(output))
            if output.is_dir() and not drafts[output].is_dir():
                raise ValueError(f"{output} is a folder")
        for output in there if self.force else ():
            # All go first, so that a run that is killed here leaves no mix of old and new that looks finished.
            if len(drafts) > 1 or drafts[output].is_dir():
                output.rename(drafts[output].with_name(output.name + ".old"))
        for output, draft in drafts.items():
            if self.force:
                draft.replace(output)
            elif output not in there:
                _move_unless_taken(draft, output)
        for output in self._outdated if self.force else ():
            output.unlink(missing_ok=True)

    def _discard(self) -> None:
        for folder in self._folders.values():
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _alone_in(folders: Iterable[Path]) -> Iterator[None]:
    """Keep other commands from publishing in these folders, where the system can lock one."""
    with ExitStack() as locks:
        # Each folder once, and in one order for all commands, or two could wait for each other.
        for folder in sorted(set(map(os.path.realpath, set(folders)))):
            with suppress(ImportError, OSError):
                import fcntl

                locks.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _move_unless_taken(draft: Path, output: Path) -> None:
    """Unlike a rename, a link fails if another machine has just written the output."""
    try:
        os.link(draft, output)
    except FileExistsError:
        if not _equal(draft, output):
            raise ValueError(exists_message(output)) from None
    except OSError:  # a folder, or a file system without links
        draft.rename(output)


def abandon_all() -> None:
    """Delete every draft, just before the process ends. The lock stays taken, so that no thread publishes more."""
    _lock.acquire()
    for staging in _open:
        staging._discard()


def identity(path: Path) -> tuple[int, int] | None:
    """What all names and links of one file have in common."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def ignores_case(output: Path) -> bool:
    """Whether the file system that `output` will be on takes "A" and "a" for one name."""
    folder = next(folder for folder in output.absolute().parents if folder.exists())
    with suppress(OSError), tempfile.NamedTemporaryFile(prefix=".imgclust-", dir=folder) as probe:
        return (folder / Path(probe.name).name.upper()).exists()
    return False


def is_stream(output: Path) -> bool:
    """A pipe or a device such as /dev/null, which is written to and never replaced."""
    return output.is_fifo() or output.is_char_device()


def exists_message(output: Path) -> str:
    return f"{output} exists; use --force to replace it"


def _equal(a: Path, b: Path) -> bool:
    if a.is_dir() and b.is_dir():
        names = sorted(os.listdir(a))
        return names == sorted(os.listdir(b)) and all(_equal(a / name, b / name) for name in names)
    return filecmp.cmp(a, b, shallow=False)
