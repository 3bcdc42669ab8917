"""Working on a stream's bands on all cores, as far as memory allows."""

import math
from collections.abc import Callable, Sequence
from threading import Semaphore
from typing import TypeVar

from codec.format.container import Header
from imgclust.threads import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")

FREE_MEMORY = 1 << 28  # bytes that slabs may always use at once
MEMORY_SHARE = 1.5  # or else this many times the volume's own


def map_bands(
    work: Callable[[Item], Result], items: Sequence[Item], header: Header, bytes_a_pixel: int
) -> list[Result]:
    """`thread_map` with an item for each band, where `work` takes so much memory while it lasts."""
    if not header.depth or len(items) == 1:
        return thread_map(work, items)
    raw = math.prod(header.shape) * (1 if header.categorical else header.channels * header.dtype.itemsize)
    slab = header.band_height * header.height * header.width * bytes_a_pixel
    room = Semaphore(max(1, int(max(FREE_MEMORY, MEMORY_SHARE * raw) // slab)))

    def in_turn(item: Item) -> Result:
        with room:
            return work(item)

    return thread_map(in_turn, items)
