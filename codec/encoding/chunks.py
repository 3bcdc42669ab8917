"""From coded splits to a stream: how many to keep, how to group them in chunks, and where the metadata goes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codec.format import container
from codec.format.container import Chunk, Header

METADATA_SLACK = 256  # bytes; metadata up to this size comes first
METADATA_WAIT = 4  # a larger block waits until the stages have had this many times its size


class Splits(NamedTuple):
    first_color: tuple[int, ...]
    streams: list[bytes]  # the tree's, then each band's
    ends: np.ndarray  # (streams, stages): how much of each stream a stage needs
    errors: np.ndarray  # of each stage, summed and squared
    least_colors: int = 1  # that keep transparent and opaque pixels so

    def first(self, count: int) -> "Splits":
        return self._replace(ends=self.ends[:, :count], errors=self.errors[:count])

    def until(self, error: float) -> "Splits":
        """Up to the first stage that is good enough."""
        good = self.errors[self.least_colors - 1 :] <= error
        return self.first(self.least_colors + int(good.argmax())) if good.any() else self


class Encoded(NamedTuple):
    data: bytes
    header: Header
    error: float  # of the last stage, summed and squared


def assemble(
    header: Header, metadata: bytes, splits: Splits, max_bytes: float = np.inf, finish: list[bytes] | None = None
) -> Encoded:
    """The stream with the most of these stages that fits, or with the first stage alone if none does."""
    sizes = splits.ends.sum(axis=0)
    late = len(metadata) > METADATA_SLACK
    metadata_after = int(np.searchsorted(sizes, METADATA_WAIT * len(metadata))) + 1 if late else 1
    header = replace(header, first_color=splits.first_color, has_metadata=bool(metadata))
    count = len(sizes)
    while True:
        error = 0.0 if finish else float(splits.errors[count - 1])
        last = replace(
            header, colors=count, exact=header.exact and not error, metadata_after=min(metadata_after, count)
        )
        chunks = _chunks(splits, sizes[:count], len(container.header_block(last)))
        data = container.stream_of(last, metadata, chunks, finish)
        if len(data) <= max_bytes or count == 1:
            return Encoded(data, last, error)
        room = sizes[count - 1] - (len(data) - max_bytes)
        count = max(1, int(np.searchsorted(sizes, room, side="right")))


def _chunks(splits: Splits, sizes: np.ndarray, offset: int) -> list[Chunk]:
    """Group the stages so that none waits for over a tenth more bytes than it needs."""
    chunks, done = [], 0
    while done + 1 < len(sizes):
        needed = offset + sizes[done + 1] - sizes[done]
        slack = max(0, needed // 10 - len(splits.streams))  # longer numbers and checks take a few bytes too
        last = int(np.searchsorted(sizes, sizes[done + 1] + slack, side="right")) - 1
        spans = zip(splits.streams, splits.ends[:, done], splits.ends[:, last], strict=True)
        tree, first, *others = (stream[start:stop] for stream, start, stop in spans)
        chunks.append(Chunk(last - done, [tree + first, *others]))
        offset, done = offset + len(container.chunk_block(chunks[-1])) + 2, last
    return chunks
