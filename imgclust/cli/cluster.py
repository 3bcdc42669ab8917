"""Reaching a dask.distributed cluster whose workers see the same files."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from imgclust._extras import need_dask_extra

_CONNECT_SECONDS = 10


def connect(address: str) -> Any:
    """A client, which while it is open also takes all Dask work of this process."""
    need_dask_extra("--scheduler")
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs, with tracebacks, what it also raises
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from error


def absolute(value: Any) -> Any:
    """The value with every path in it made absolute, since workers have a working folder of their own."""
    if isinstance(value, Path):
        return value.absolute()
    if isinstance(value, Namespace):
        return Namespace(**{name: absolute(each) for name, each in vars(value).items()})
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(absolute, value))
    return value
