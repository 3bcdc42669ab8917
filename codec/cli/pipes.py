"""Standard input and output, for the commands that can be part of a pipeline."""

import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from io import BufferedReader
from pathlib import Path
from typing import cast

from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, output_paths
from imgclust.cli.staging import STDIO


def is_pipe(source: Source) -> bool:
    """Whether the input can be read only once."""
    return source.path == STDIO or source.path.is_fifo()


def open_input(source: Source) -> AbstractContextManager[BufferedReader]:
    return nullcontext(cast(BufferedReader, sys.stdin.buffer)) if source.path == STDIO else source.path.open("rb")


def check_input(sources: list[Source]) -> None:
    if any(source.path == STDIO for source in sources):
        if len(sources) > 1:
            raise UsageError("standard input cannot be part of a batch")
        if sys.stdin.isatty():
            raise UsageError("standard input is a terminal; pipe a file in, or name one")


def binary_outputs(sources: list[Source], suffix: str, args: Namespace) -> list[Path]:
    """`output_paths`, but never a terminal: what came through a pipe is then saved as stdin + suffix."""
    to_file = args.output is None and (args.json or sys.stdout.isatty())
    paths = (
        [source.output(suffix) for source in sources] if to_file else output_paths(sources, args.output, suffix, args)
    )
    if STDIO in paths and sys.stdout.isatty():
        raise UsageError("standard output is a terminal; redirect it, or name a file with -o")
    return paths
