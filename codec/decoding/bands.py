"""Decoding one band's pixels: its share of the splits, or its piece of the finish."""

import threading
from itertools import accumulate

import numpy as np

from codec.format.canvas import Canvas, Layout, new_canvas
from codec.format.container import DecodeError, Header
from codec.format.finish import Finish, new_finish_coder
from codec.format.rangecoder import POSITION, Coder, with_input
from codec.format.tree import Tree, grown
from codec.format.turtle import NO_WISHES, code_boundaries, new_band_coder, shapes_of

INVALID = "the stream is damaged: a chunk does not hold valid stages"


class Band:
    """Keeps its pieces of the chunks, and decodes them when its nodes are needed."""

    def __init__(self, header: Header, part: slice) -> None:
        self.part = part
        self.layout = Layout.of_band((part.stop - part.start, *header.grid[1:]))
        self.shapes = shapes_of(self.layout, header.categorical)
        self.pieces: list[bytes] = []
        self.lock = threading.Lock()
        self.canvas: Canvas | None = None
        self.coder: Coder | None = None
        self.nodes: np.ndarray | None = None
        self.done = 0  # pieces that `nodes` holds

    def catch_up(self, tree: Tree, counts: list[int]) -> np.ndarray:
        """The nodes after all pieces. `counts` has the colours before each piece, and after the last."""
        if self.nodes is not None and self.done == len(self.pieces):
            return self.nodes
        if self.canvas is None or self.coder is None:
            self.canvas, self.done = new_canvas(self.layout, counts[-1]), 0
            self.coder = new_band_coder(self.layout, self.shapes, writing=False)
        canvas = self.canvas._replace(heads=grown(self.canvas.heads, 2 * counts[-1]))
        self.canvas = self.nodes = None  # unless all goes well
        pieces, first = self.pieces[self.done :], counts[self.done]
        ends = np.empty(counts[-1] - first, np.int64)
        coder = with_input(self.coder, b"".join(pieces))
        code_boundaries(coder, canvas, tree, 0, first, ends, NO_WISHES, self.shapes)
        if [ends[count - first - 1] for count in counts[self.done + 1 :]] != list(accumulate(map(len, pieces))):
            raise DecodeError(INVALID)
        self.canvas, self.nodes, self.done, self.ends = canvas, canvas.nodes, len(self.pieces), ends
        return canvas.nodes

    def rest(self, dtype: np.dtype | None) -> None:
        """Give up the means to go on, and keep only the nodes, as `dtype`, or nothing. More pieces mean a new start."""
        self.nodes = None if dtype is None or self.nodes is None else self.nodes.astype(dtype, copy=False)
        self.canvas = self.coder = None


def read_finish(header: Header, part: slice, piece: bytes, out: np.ndarray, wanted: range) -> None:
    """Put a band's exact values in `out`: a picture's rows, or the `wanted` slices of a slab, with a channel axis."""
    finish = Finish(with_input(new_finish_coder(False), piece), header, (part.stop - part.start, *header.shape[1:]))
    if not finish.code_values():
        raise DecodeError(INVALID)
    tables = {channel: sample_values(values, header).astype(out.dtype) for channel, values in finish.values.items()}
    for z, channel, ranks in finish.planes():
        if finish.coder.registers[POSITION] > len(piece):
            raise DecodeError(INVALID)
        if not header.depth:
            out[..., channel] = tables[channel].take(ranks)
        elif z in wanted:
            out[z - wanted.start, ..., channel] = tables[channel].take(ranks)
        elif z >= wanted.stop:
            return
    if finish.coder.registers[POSITION] != len(piece):
        raise DecodeError(INVALID)


def sample_values(samples: np.ndarray, header: Header) -> np.ndarray:
    """Stored samples as the values that were encoded. A label's parts, on the last axis, become one ID."""
    if header.categorical:
        ids = np.ascontiguousarray(samples, "<u2").view("<i8")
        return ids.astype(header.array_type)
    values = samples.astype(np.int32) + np.iinfo(header.dtype).min
    return values.astype(header.dtype if header.array_type is None else header.array_type)
