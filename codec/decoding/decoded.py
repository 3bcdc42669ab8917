"""All that has arrived of a stream. Splits are nested, so the latest tree and nodes hold every earlier stage too."""

import threading
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from codec.decoding.bands import INVALID, Band, read_finish
from codec.format.canvas import paint
from codec.format.container import Chunk, DecodeError, Header, stream_of
from codec.format.metadata import Metadata, metadata_block
from codec.format.rangecoder import POSITION, with_input
from codec.format.slabs import map_bands
from codec.format.tree import ROOT, Colors, code_splits, new_tree, new_tree_coder, with_colors

SPLITS_PER_BYTE = 9  # each costs about a bit at least


class Decoded:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.keep = True  # a slab's nodes after they are painted, for other stages
        self.metadata = Metadata()
        self.tree = new_tree(header.first_color)
        self.counts = [1]  # the colours at first and after each chunk
        self.tree_pieces: list[tuple[bytes, np.ndarray]] = []  # each with the bytes read after each of its splits
        self.bands = [Band(header, part) for part in header.band_slices]
        self.finish: list[bytes] = []
        self.exact: np.ndarray | None = None  # what the finish gave, if it has been checked
        self._tree_coder = new_tree_coder(False)
        self._checked, self._lock = 1, threading.Lock()

    @property
    def colors(self) -> int:
        return self.counts[-1]

    def add(self, chunk: Chunk) -> None:
        """Decode a chunk's part of the tree, and hand the bands their pieces."""
        header, piece, colors = self.header, chunk.pieces[0], self.colors + chunk.splits
        if not (self.colors < colors <= header.colors and chunk.splits <= SPLITS_PER_BYTE * (len(piece) + 1)):
            raise DecodeError(INVALID)
        self.tree = with_colors(self.tree, colors)
        reader, ends = with_input(self._tree_coder, piece), np.empty(chunk.splits, np.int64)
        space = Colors(header.channels, header.peak, header.categorical)
        if not code_splits(reader, self.tree, self.colors, ends, space) or reader.registers[POSITION] > len(piece):
            raise DecodeError(INVALID)
        self.counts.append(colors)
        self.tree_pieces.append((piece[: ends[-1]], ends))
        for band, own in zip(self.bands, [piece[ends[-1] :], *chunk.pieces[1:]], strict=True):
            band.pieces.append(own)

    def take_back(self) -> None:
        """Forget the last chunk, whose boundaries have proved invalid."""
        del self.counts[-1], self.tree_pieces[-1]
        for band in self.bands:
            del band.pieces[-1]
            band.rest(None)

    def check_picture(self) -> None:
        """Decode a picture's bands up to date, and see that every new node has a pixel."""
        with self._lock:
            if self._checked == self.colors:
                return
            self._each(self.bands, lambda band: band.catch_up(self.tree, self.counts))
            heads = [band.canvas.heads[2 * self._checked : 2 * self.colors] for band in self.bands if band.canvas]
            if not np.any(heads, axis=0).all():
                raise DecodeError(INVALID)
            self._checked = self.colors
            for band in self.bands if self.colors == self.header.colors else ():
                band.rest(np.dtype(np.int32))  # make room for the picture

    def paint(self, table: np.ndarray, wanted: range) -> np.ndarray:
        """The picture, or some slices of the volume, in which each pixel is its node's row of `table`."""
        header, table = self.header, np.ascontiguousarray(table)
        if self.colors == 1:
            shape = (len(wanted), *header.shape[1:]) if header.depth else header.shape
            return np.full((*shape, *table.shape[1:]), table[ROOT])
        if not header.depth:
            self.check_picture()

        def paint_band(band: Band, out: np.ndarray, slices: range) -> None:
            paint(band.layout, band.catch_up(self.tree, self.counts), table, out, slices.start * bool(header.depth))
            if header.depth:
                band.rest(np.min_scalar_type(2 * self.colors) if self.keep else None)

        cells = self._fill(table.shape[1:], table.dtype, wanted, paint_band)
        if header.cell > 1:
            cells = cells.take(np.arange(header.width) // header.cell, 1)[np.arange(header.height) // header.cell]
        return cells

    def finished(self, dtype: np.dtype, wanted: range) -> np.ndarray:
        """The exact picture, or some slices of the exact volume."""
        if self.exact is not None:
            return self.exact.copy()

        def read_band(band: Band, out: np.ndarray, slices: range) -> None:
            read_finish(self.header, band.part, self.finish[self.bands.index(band)], out, slices)

        values = self._fill((self.header.channels,), dtype, wanted, read_band)
        return values if self.header.pixel_shape else values[..., 0]

    def _fill(
        self, item: tuple[int, ...], dtype: np.dtype, wanted: range, fill: Callable[[Band, np.ndarray, range], None]
    ) -> np.ndarray:
        """A new array for part of the grid. Each band that lies in it fills its share, given in its own numbering."""
        out = np.empty((len(wanted), *self.header.grid[1:], *item), dtype)

        def fill_band(band: Band) -> None:
            start, stop = max(band.part.start, wanted.start), min(band.part.stop, wanted.stop)
            fill(
                band,
                out[start - wanted.start : stop - wanted.start],
                range(start - band.part.start, stop - band.part.start),
            )

        self._each(
            [each for each in self.bands if max(each.part.start, wanted.start) < min(each.part.stop, wanted.stop)],
            fill_band,
        )
        return out

    def _each(self, bands: list[Band], work: Callable[[Band], object]) -> None:
        def locked(band: Band) -> None:
            with band.lock:
                work(band)

        map_bands(locked, bands, self.header, bytes_a_pixel=9)

    def stream(self, colors: int) -> bytes:
        """A complete stream that ends at the stage with so many colours, from the bytes that led to it."""
        header, whole = self.header, colors > self.header.colors
        count = bisect_left(self.counts, min(colors, header.colors))
        chunks = []
        for index in range(count):
            (tree, ends), pieces = self.tree_pieces[index], [band.pieces[index] for band in self.bands]
            splits = min(colors, self.counts[index + 1]) - self.counts[index]
            if splits < len(ends):
                tree, pieces = tree[: ends[splits - 1]], self._cut_pieces(count, colors)
            chunks.append(Chunk(splits, [tree + pieces[0], *pieces[1:]]))
        if not whole:
            exact = header.exact and colors == header.last_colors
            after = min(header.metadata_after, colors)
            header = replace(header, colors=colors, exact=exact, finish_colors=0, metadata_after=after)
        header = replace(header, has_metadata=any(self.metadata))
        return stream_of(header, metadata_block(self.metadata), chunks, self.finish if whole else None)

    def _cut_pieces(self, count: int, colors: int) -> list[bytes]:
        """Of chunk number `count`, what each band reads to reach a stage within it."""

        def cut(band: Band) -> bytes:
            again = Band(self.header, band.part)
            again.pieces = band.pieces[:count]
            again.catch_up(self.tree, self.counts[: count + 1])
            return again.pieces[-1][: again.ends[colors - 2] - sum(map(len, again.pieces[:-1]))]

        return map_bands(cut, self.bands, self.header, bytes_a_pixel=9)
