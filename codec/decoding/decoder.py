"""From bytes to stages. Nothing here does I/O."""

import math
import warnings
from collections.abc import Iterable, Iterator
from numbers import Integral

import numpy as np

from codec.decoding.bands import INVALID
from codec.decoding.decoded import Decoded
from codec.decoding.stage import Stage
from codec.format import container
from codec.format.container import (
    MAX_PIXELS,
    MAX_VOXELS,
    DecodeError,
    Header,
    IncompleteError,
    Reader,
    TruncatedWarning,
)
from codec.format.metadata import Metadata, read_metadata


class Decoder:
    """Takes a stream in pieces of any size, and gives each stage as soon as its bytes are in and checked.

    `header` is set with the first stage, `metadata` when its block arrives, and `stage` is the latest one.
    A volume's pixels are decoded only when a stage is asked for them, and with `lazy` so are a picture's.
    """

    def __init__(self, max_pixels: int | None = None, lazy: bool = False) -> None:
        self.max_pixels, self.lazy = max_pixels, lazy
        self.header: Header | None = None
        self.metadata = Metadata()
        self.awaits_metadata = False
        self.stage: Stage | None = None
        self._buffer = bytearray()
        self._used = self._crc = 0
        self._damage: DecodeError | None = None

    @property
    def finished(self) -> bool:
        """Whether the whole stream has arrived."""
        if self.header is None or self.stage is None:
            return False
        return self.stage.colors == self.header.last_colors and not self.awaits_metadata

    def feed(self, chunk: bytes) -> list[Stage]:
        """The stages that these bytes complete. Damage raises DecodeError, and leaves the last good one in `stage`."""
        return list(self.read(chunk))

    def read(self, chunk: bytes) -> Iterator[Stage]:
        """`feed`, but decoding no further than the stages that are taken from it."""
        return (self._stage(colors) for batch in self._read(chunk) for colors in batch)

    def close(self) -> Stage:
        """Say that no more bytes will come, and get the last stage. Warns if the stream was cut short."""
        if self._damage:
            raise self._damage
        if self.header is None or self.stage is None:
            raise DecodeError("the stream ends before its first stage" if self._buffer else "the stream is empty")
        if not self.finished:
            text = f"the stream is cut short: it holds {self.stage.colors} of {self.header.last_colors} colours"
            warnings.warn(text, TruncatedWarning, stacklevel=3)
        return self.stage

    def _stage(self, colors: int) -> Stage:
        return Stage(self._decoded, colors, self._used)

    def _read(self, data: bytes) -> Iterator[range]:
        if self._damage:
            raise self._damage
        self._buffer += memoryview(data)  # at once, in case no stage is ever taken
        return self._batches()

    def _batches(self) -> Iterator[range]:
        """Take in block after block, and yield the colour counts of each one's stages."""
        while self._buffer:
            reader, before = Reader(self._buffer), self.stage.colors if self.stage else 0
            try:
                self._read_block(reader)
            except IncompleteError:
                return
            except DecodeError as error:
                self._damage = error
                raise
            del self._buffer[: reader.position]
            self._used += reader.position
            decoded = self._decoded
            colors = decoded.header.finish_colors if decoded.finish else decoded.colors
            if colors > before:
                self.stage = self._stage(colors)
                yield range(colors if decoded.finish else before + 1, colors + 1)

    def _read_block(self, reader: Reader) -> None:
        if self.header is None:
            header, self._crc = container.read_header(reader)
            limit = self.max_pixels or (MAX_VOXELS if header.depth else MAX_PIXELS)
            if math.prod(header.shape) > limit:
                raise DecodeError(
                    f"{' x '.join(map(str, header.shape[::-1]))} pixels is over the limit of {limit:,}; "
                    "raise max_pixels (--max-pixels) to decode it"
                )
            self.header, self._decoded, self.awaits_metadata = header, Decoded(header), header.has_metadata
        elif self.awaits_metadata and self._decoded.colors >= self.header.metadata_after:
            self.metadata, self._crc = read_metadata(reader, self.header, self._crc)
            self._decoded.metadata, self.awaits_metadata = self.metadata, False
        elif self.finished:
            raise DecodeError("the stream is damaged: there are bytes after its end")
        else:
            chunk = container.read_chunk(reader, self.header.bands)
            self._crc = reader.check(self._crc)
            decoded, at_once = self._decoded, not (self.lazy or self.header.depth)
            if decoded.colors < self.header.colors:
                decoded.add(chunk)
                try:
                    if at_once:
                        decoded.check_picture()
                except DecodeError:
                    decoded.take_back()
                    raise
            elif chunk.splits != 1:
                raise DecodeError(INVALID)
            else:
                decoded.finish = chunk.pieces
                if at_once:
                    decoded.exact = self._stage(self.header.finish_colors).image


def stages(data: bytes, max_pixels: int | None = None) -> Iterator[Stage]:
    """Every whole stage of a stream or of a prefix of one, in order."""
    decoder = Decoder(max_pixels)
    arriving = decoder.read(data)
    for stage in arriving:
        # A slab starts anew when more arrives, so a volume is read to its end first.
        yield from [stage, *arriving] if stage.header.depth else [stage]
    decoder.close()


def decode(
    data: bytes, colors: int | None = None, max_pixels: int | None = None, *, slices: slice | None = None
) -> np.ndarray:
    """The picture or volume at the last whole stage that has at most `colors` colours, or these `slices` of it."""
    if colors is not None and not (isinstance(colors, Integral) and colors >= 1):
        raise ValueError(f"colors must be a whole number of at least 1, not {colors!r}")
    decoder, stage = Decoder(max_pixels, lazy=True), None
    for batch in decoder._read(data):
        header = decoder._decoded.header
        if colors is not None and colors < header.last_colors and min(colors, header.colors) in batch:
            stage = decoder._stage(min(int(colors), header.colors))
            break
    stage = stage or decoder.close()
    decoder._decoded.keep = False
    return (stage if slices is None else stage.slices(slices)).image


def peek(pieces: Iterable[bytes]) -> tuple[Header, Metadata]:
    """A stream's header and metadata, from no more of its pieces than they need. No pixel is decoded."""
    decoder = Decoder(max_pixels=1 << 62, lazy=True)
    for piece in pieces:
        for _ in decoder._read(piece):
            if not decoder.awaits_metadata:
                break
        if decoder.header and not decoder.awaits_metadata:
            break
    return (decoder.stage or decoder.close()).header, decoder.metadata
