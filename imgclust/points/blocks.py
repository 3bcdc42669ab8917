"""Cutting rows into blocks for threads. The cut ignores the number of cores, so sums come out the same on any."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from imgclust.threads import thread_map

Result = TypeVar("Result")

MOST_BLOCKS = 32


def map_blocks(function: Callable[[slice], Result], count: int, least: int) -> list[Result]:
    """Call `function` on consecutive slices of `range(count)`, each of `least` rows or more, on all cores."""
    blocks = min(MOST_BLOCKS, max(1, count // max(1, least)))
    blocks = 1 << (blocks.bit_length() - 1)  # a power of two divides evenly among the usual numbers of cores
    edges = [count * block // blocks for block in range(blocks + 1)]
    return thread_map(function, [slice(start, stop) for start, stop in pairwise(edges)])
