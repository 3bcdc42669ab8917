"""What every command does first and last: the common options, start-up, and the exit status."""

import argparse
import gc
import math
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from imgclust import __version__
from imgclust._limits import MAX_PIXELS
from imgclust.cli import console

FAILED, USAGE, INTERRUPTED = 1, 2, 130


class UsageError(Exception):
    """Options that do not go together."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE, f"{self.prog}: {message} (see {self.prog} --help)\n")


def make_parser(
    name: str, description: str, examples: str, *, batch: bool = False, images: bool = False
) -> argparse.ArgumentParser:
    """A parser with the options of all commands, of `batch` commands, and of those that read `images`."""
    parser = _Parser(
        name,
        description=description,
        epilog="examples:\n" + "\n".join(f"  {line.strip()}" for line in examples.strip().splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    parser.set_defaults(jobs=None, skip_existing=False, scheduler=None)
    if images:
        add = parser.add_argument_group("reading").add_argument
        add("--axes", type=_axes, help="the file's axes in its own order, if it does not name them: ZYX, CYX, ...")
        add("--use-dpi", action="store_true", help="take a file's print resolution as its pixel size, as for a page")
        add(
            "--max-pixels",
            type=positive_int,
            default=MAX_PIXELS,
            metavar="N",
            help=f"refuse to load a larger image (default: {MAX_PIXELS:,})",
        )
    if batch:
        add = parser.add_argument_group("batches").add_argument
        add("-j", "--jobs", type=positive_int, metavar="N", help="cores to use (default: all)")
        add("--skip-existing", action="store_true", help="resume: leave out inputs whose outputs are all there")
        add("--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster, over shared storage")
    add = parser.add_argument_group("general").add_argument
    add("-f", "--force", action="store_true", help="replace existing outputs")
    add("-q", "--quiet", action="store_true", help="print only errors")
    add("--json", action="store_true", help="print one line of JSON for each input on standard output")
    add("--version", action="version", version=f"{name} (imgclust) {__version__}")
    add("-h", "--help", action="help", help="show this help and exit")
    return parser


def positive_int(text: str) -> int:
    with suppress(ValueError):
        if int(text) > 0:
            return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")


def positive_float(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _axes(text: str) -> str:
    letters = text.upper()
    if not set("YX") <= set(letters) <= set("TZYXC") or len(set(letters)) < len(letters):
        raise argparse.ArgumentTypeError(f"{text!r} is not Y and X, with Z or C if needed, each once")
    return letters


def run(parser: argparse.ArgumentParser, body: Callable[[argparse.Namespace], int], argv: Sequence[str] | None) -> int:
    """Parse the arguments and return the exit status of `body`, with any error as one line."""
    if argv is None:
        _fill_closed_streams()
    args = parser.parse_args(argv)
    console.begin(parser.prog, args.quiet)
    if argv is None:  # the process is ours
        _prepare_process(args)
    try:
        with warnings.catch_warnings():
            console.tidy_warnings()
            return body(args)
    except UsageError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        from imgclust.cli.staging import abandon_all

        abandon_all()
        console.close_bars()
        console.error("interrupted")
        os._exit(INTERRUPTED)  # threads inside a kernel cannot be stopped, and have nothing left to save
    except Exception as error:
        console.error(console.explain(error))
        return FAILED
    finally:
        if argv is None:
            gc.freeze()  # spares a last collection at exit


def _fill_closed_streams() -> None:
    """Without this, messages would go to standard output, or into the next file that gets the free descriptor."""
    # In order, so that each gets its own number. Writing to the stand-in for standard output fails, as it should.
    for name, flags, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode, errors="backslashreplace"))


def _prepare_process(args: argparse.Namespace) -> None:
    gc.set_threshold(200_000)  # collecting while numba loads frees nothing, and costs a third of the start-up
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin beside ours
    if args.jobs:
        os.environ["IMGCLUST_THREADS"] = os.environ["DASK_NUM_WORKERS"] = str(args.jobs)


def announce_compiling() -> None:
    """Say so, once, if numba has to compile."""
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, _: event.Event) -> None:
            console.note_once("compiling for this machine; only the first run waits for this")

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
