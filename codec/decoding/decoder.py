"""From bytes to stages. Nothing here does I/O."""

import warnings
from collections.abc import Iterator
from numbers import Integral

import numpy as np

from codec.decoding.stage import Decoded, Stage
from codec.format import container
from codec.format.canvas import Canvas, new_canvas
from codec.format.container import (
    MAX_PIXELS,
    Chunk,
    DecodeError,
    Header,
    IncompleteError,
    Metadata,
    Reader,
    TruncatedWarning,
)
from codec.format.model import new_band_coder
from codec.format.rangecoder import POSITION, Coder, with_input
from codec.format.tree import code_splits, grown, new_tree_coder, with_colors
from codec.format.turtle import code_boundaries
from imgclust._threads import thread_map

NO_WISHES = np.empty(0, np.int16)
SPLITS_PER_BYTE = 9  # each costs about a bit at least


class Decoder:
    """Takes a stream in pieces of any size, and gives each stage as soon as its bytes are in and checked.

    `header` is set with the first stage, `metadata` right after it, and `stage` is the latest one.
    """

    def __init__(self, max_pixels: int = MAX_PIXELS) -> None:
        self.max_pixels = max_pixels
        self.header: Header | None = None
        self.metadata = Metadata()
        self.stage: Stage | None = None
        self._buffer = bytearray()
        self._used = self._crc = 0
        self._awaits_metadata = False
        self._damage: DecodeError | None = None
        self._canvas: Canvas | None = None
        self._coders: list[Coder] = []

    @property
    def finished(self) -> bool:
        """Whether the whole stream has arrived."""
        if self.header is None or self.stage is None:
            return False
        return self.stage.colors == self.header.colors and not self._awaits_metadata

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
            text = f"the stream is cut short: it holds {self.stage.colors} of {self.header.colors} colours"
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
            if self._decoded.colors > before:
                self.stage = self._stage(self._decoded.colors)
                yield range(before + 1, self._decoded.colors + 1)

    def _read_block(self, reader: Reader) -> None:
        if self.header is None:
            header, self._crc = container.read_header(reader)
            if header.width * header.height > self.max_pixels:
                raise DecodeError(
                    f"{header.width} x {header.height} pixels is over the limit of {self.max_pixels:,}; "
                    "raise max_pixels (--max-pixels) to decode it"
                )
            self.header, self._decoded, self._awaits_metadata = header, Decoded(header), header.has_metadata
        elif self._awaits_metadata:
            self.metadata, self._crc = container.read_metadata(reader, self._crc)
            self._awaits_metadata = False
        elif self.finished:
            raise DecodeError("the stream is damaged: there are bytes after its end")
        else:
            chunk = container.read_chunk(reader, self.header.bands)
            self._crc = reader.check(self._crc)
            if not self._apply(chunk):
                raise DecodeError("the stream is damaged: a chunk does not hold valid stages")

    def _apply(self, chunk: Chunk) -> bool:
        decoded, first = self._decoded, self._decoded.colors
        header, colors = decoded.header, first + chunk.splits
        if not (first < colors <= header.colors and chunk.splits <= SPLITS_PER_BYTE * (len(chunk.pieces[0]) + 1)):
            return False
        if not self._coders:
            self._tree_coder = new_tree_coder(False)
        decoded.tree = tree = with_colors(decoded.tree, colors)
        reader = with_input(self._tree_coder, chunk.pieces[0])
        if not code_splits(reader, tree, first, np.empty(chunk.splits, np.int64), header.channels, header.peak):
            return False
        if reader.registers[POSITION] > len(chunk.pieces[0]):
            return False
        pieces = [chunk.pieces[0][reader.registers[POSITION] :], *chunk.pieces[1:]]

        if self._canvas is None:
            self._canvas = new_canvas(decoded.layout)
            self._coders = [new_band_coder(decoded.layout.stride, False) for _ in pieces]
        canvas = self._canvas = self._canvas._replace(heads=grown(self._canvas.heads, 2 * colors))
        decoded.nodes, decoded.colors = canvas.nodes, colors

        def read_band(band: int) -> bool:
            coder = with_input(self._coders[band], pieces[band])
            code_boundaries(
                coder,
                canvas,
                tree,
                band,
                first,
                np.empty(chunk.splits, np.int64),
                NO_WISHES,
                np.zeros(chunk.splits, np.int32),
            )
            return bool(coder.registers[POSITION] == len(pieces[band]))

        if not (all(thread_map(read_band, range(len(pieces)))) and canvas.heads[2 * first : 2 * colors].any(1).all()):
            return False
        if colors == header.colors:
            self._canvas, self._coders = None, []  # make room for the picture
        return True


def stages(data: bytes, max_pixels: int = MAX_PIXELS) -> Iterator[Stage]:
    """Every whole stage of a stream or of a prefix of one, in order."""
    decoder = Decoder(max_pixels)
    yield from decoder.read(data)
    decoder.close()


def decode(data: bytes, colors: int | None = None, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """The picture at the last whole stage, or at the one with `colors` colours if that comes sooner."""
    if colors is not None and not (isinstance(colors, Integral) and colors >= 1):
        raise ValueError(f"colors must be a whole number of at least 1, not {colors!r}")
    decoder = Decoder(max_pixels)
    for batch in decoder._read(data):
        if colors is not None and colors in batch:
            return decoder._stage(int(colors)).image
    return decoder.close().image
