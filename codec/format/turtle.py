"""Coding a split's boundary: a raster scan finds where each path starts, and the turtle walks it move by move."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from codec.format import picture_model, shape_model
from codec.format.canvas import MARGIN, Canvas, Layout
from codec.format.integers import at, bit_length, wide
from codec.format.lanes import leading_zero_lanes, load, prefetch
from codec.format.leans import UNIT, other_lean, split_axis
from codec.format.questions import LEFT, SCAN, SCAN_FRAME, Question
from codec.format.rangecoder import POSITION, Coder, code_flag
from codec.format.tree import Tree
from imgclust.jit import inline, kernel

EAST, SOUTH = 0, 1
STRAIGHT, TURN_RIGHT, STOP, TURN_LEFT = range(4)  # what a move adds to the heading
MIN_SPAN, MAX_SPAN = 4, 512
BY_SIZE, BY_PAST, HALF_BY_PLACE, HALF_BY_SIZE = 0, 48, 80, 128  # weights for spans
AHEAD = 4  # rows below a run, where its region most likely goes on
WIDTH = 8  # pixels compared at once
BREAK_COST = 1200  # a writer breaks a quiet span only for a wish of more 256ths of a bit than this
FEW_NODES = 512  # up to here, working out every lean is cheaper than finding the ones that matter


class Shapes(NamedTuple):
    """Stands for the shape model, as None does for the picture model."""

    behind: int  # how far back the slice before lies; 0 if there is none
    categorical: bool


class Wishes(NamedTuple):
    """In split i, a writer wants side 1 for a pixel by `(plane[pixel] - middles[i]) * scales[i]` 4096ths of a bit."""

    plane: np.ndarray  # int32, as are the others; all are empty for a reader
    middles: np.ndarray
    scales: np.ndarray


NO_WISHES = Wishes(*np.empty((3, 0), np.int32))


class Split(NamedTuple):
    """What the scan and the turtle need while one node becomes `kept` and `kept + 1`."""

    nodes: np.ndarray
    leans: np.ndarray  # by node
    wishes: np.ndarray
    middle: int
    scale: int  # 0 for a reader
    stride: int
    parent: int
    kept: int
    shapes: Any  # Shapes or None


def new_band_coder(layout: Layout, shapes: Shapes | None, writing: bool) -> Coder:
    if shapes is None:
        return picture_model.new_picture_coder(layout.stride, writing)
    return shape_model.new_shape_coder(layout.stride, layout.behind, writing)


def shapes_of(layout: Layout, categorical: bool) -> Shapes | None:
    return Shapes(layout.behind, categorical) if layout.slab or categorical else None


def _by_model(for_pictures: Callable[..., Any], for_shapes: Callable[..., Any]) -> Callable[..., Any]:
    """One name for two functions. It takes `shapes` first and chooses by its type, so only one gets compiled."""

    def either(shapes: Any, *args: Any) -> Any:
        return (for_pictures if shapes is None else for_shapes)(*args)

    options: Any = {"_nrt": False, "forceinline": True}  # as for `inline`

    @overload(either, strict=False, jit_options=options)
    def _(shapes: Any, *args: Any) -> Any:
        chosen = for_pictures if shapes == types.none else for_shapes
        return lambda shapes, *args: chosen(*args)

    return either


_entry = _by_model(picture_model.entry, shape_model.entry)
_code_side = _by_model(picture_model.code_side, shape_model.code_side)


@inline
def step(heading: int, stride: int) -> int:
    return (stride if heading & 1 else 1) * (1 - (heading & 2))


@inline
def next_move(left: int, ahead_left: int, ahead_right: int) -> int:
    """The move that keeps node `left` on the left hand and its sibling on the right."""
    if ahead_left == left ^ 1:
        return TURN_LEFT
    if ahead_right == left:
        return TURN_RIGHT
    return STRAIGHT if ahead_left == left and ahead_right == left ^ 1 else STOP


@inline
def advance(pixel: int, heading: int, move: int, stride: int) -> tuple[int, int]:
    """The pixel on the turtle's left, and its heading, after a move."""
    if move != TURN_LEFT:
        pixel += step(heading, stride)
    if move == TURN_RIGHT:
        pixel += step(heading + 1, stride)
    return pixel, (heading + move) & 3


@kernel
def code_boundaries(
    coder: Coder, canvas: Canvas, tree: Tree, band: int, first: int, ends: np.ndarray, wishes: Wishes, shapes: Any
) -> None:
    """Code one band's share of `len(ends)` splits from number `first`, noting the coder's position after each."""
    leans = np.empty(2 * (first + ends.size), np.int32)
    behind, categorical = (0, False) if shapes is None else (shapes.behind, shapes.categorical)
    for node in range(leans.size if categorical else 0):
        leans[node] = shape_model.OTHER_LABEL
    for index in range(ends.size):
        kept = 2 * (first + index)
        parent, writing = wide(tree.parents[kept]), wishes.scales.size > 0
        middle, scale = (wide(wishes.middles[index]), wide(wishes.scales[index])) if writing else (0, 0)
        split = Split(canvas.nodes, leans, wishes.plane, middle, scale, canvas.stride, parent, kept, shapes)
        start = wide(canvas.heads[parent, band])
        if start and coder.registers[POSITION] <= coder.data.size:
            if not categorical:
                _fill_leans(split, canvas.links, tree.colors, start, behind)
            leans[0], leans[parent] = 0, _entry(shapes, parent, wide(0))
            leans[kept], leans[kept + 1] = (
                _entry(shapes, kept, wide(-UNIT - 1)),
                _entry(shapes, kept + 1, wide(UNIT + 1)),
            )
            canvas.heads[kept, band], canvas.heads[kept + 1, band] = _scan(coder, split, canvas.links, start)
            leans[kept] = leans[kept + 1] = shape_model.OTHER_LABEL
        ends[index] = coder.registers[POSITION]


@inline
def _fill_leans(split: Split, links: np.ndarray, colors: np.ndarray, start: int, behind: int) -> None:
    """Work out the leans that this split will meet, in time that follows its pixels and not the palette."""
    nodes, leans, axis = split.nodes, split.leans, split_axis(colors, split.kept)
    budget = split.kept if split.kept > FEW_NODES else 0
    while start and budget > 0:
        pixel = start
        while nodes[at(pixel)] == split.parent and budget > 0:
            for back in range(MARGIN + 1 if behind else 1):
                for column in range(-MARGIN if pixel == start else MARGIN, MARGIN + 1):
                    for row in range(-MARGIN, MARGIN + 1):
                        node = wide(nodes[at(pixel - back * behind + row * split.stride + column)])
                        leans[at(node)] = _entry(split.shapes, node, other_lean(colors, node, axis))
                        budget -= 2
            pixel += 1
        start = links[at(start)]
    if budget <= 0:  # the palette is the shorter list
        for node in range(split.kept):
            leans[node] = _entry(split.shapes, node, other_lean(colors, node, axis))


@kernel(_nrt=False, no_cpython_wrapper=True)
def _scan(coder: Coder, split: Split, links: np.ndarray, start: int) -> tuple[int, int]:
    """Settle every pixel in a list of runs, and relink them as two lists. Returns the heads of those."""
    nodes, stride, parent, kept = split.nodes, split.stride, split.parent, split.kept
    heads, tails = (0, 0), (0, 0)
    breaks = 0  # of the last four spans, a bit each
    while start:
        pixel, start = start, wide(links[at(start)])
        prefetch(nodes, pixel + AHEAD * stride)
        prefetch(links, pixel + AHEAD * stride)
        while nodes[at(pixel)] == parent or nodes[at(pixel)] >= kept:
            quiet = 0
            if nodes[at(pixel)] == parent:
                expected, span, ground = _quiet_span(split.shapes, split, pixel)
                if span:
                    quiet = _code_span(coder, split, pixel, expected, span, ground, breaks)
                    breaks = 2 * breaks + (quiet < span) & 15
                    for offset in range(quiet):
                        nodes[at(pixel + offset)] = expected
                    if quiet < span:
                        nodes[at(pixel + quiet)] = expected ^ 1
                else:
                    side = expected & 1
                    last = start == 0 and nodes[at(pixel + 1)] != parent  # a side that is still empty must come now
                    progress = (heads[side] == 0) + 2 * (heads[1 - side] == 0) + 4 * last
                    _ask(coder, split, Question(pixel, wide(SCAN), wide(SCAN_FRAME), side, progress))
                if quiet < span or not span:
                    found = pixel + quiet
                    sibling = nodes[at(found)] ^ 1
                    edges = (nodes[at(found - 1)] == sibling) << SOUTH | (nodes[at(found - stride)] == sibling) << EAST
                    while edges:
                        heading = edges >> 1
                        _walk(coder, split, found if heading == SOUTH else found - stride, heading)
                        edges ^= 1 << heading
            node = wide(nodes[at(pixel)])
            if node != nodes[at(pixel - 1)]:
                links[at(pixel)] = 0
                if tails[node & 1]:
                    links[at(tails[node & 1])] = pixel
                else:
                    heads = (heads[0], pixel) if node & 1 else (pixel, heads[1])
                tails = (tails[0], pixel) if node & 1 else (pixel, tails[1])
            pixel += max(quiet, 1)
    return heads


@inline
def _ask(coder: Coder, split: Split, question: Question) -> None:
    side = _code_side(split.shapes, coder, split.nodes, split.leans, question, _wish(split, question.pixel))
    split.nodes[at(question.pixel)] = split.kept + side


@inline
def _wish(split: Split, pixel: int) -> int:
    return (wide(split.wishes[at(pixel)]) - split.middle) * split.scale >> 4 if split.scale else 0


@inline
def _walk(coder: Coder, split: Split, pixel: int, heading: int) -> None:
    """Follow a boundary from the edge that has `pixel` on its left, coding each move that is not yet certain."""
    nodes, stride, parent = split.nodes, split.stride, split.parent
    left = wide(nodes[at(pixel)])
    turns, idle = STOP, 0
    while idle < 2:  # after two moves that ask nothing, the turtle is on known ground
        idle += 1
        ahead_left = pixel + step(heading, stride)
        ahead_right = ahead_left + step(heading + 1, stride)
        for hand in range(2):
            ahead = ahead_right if hand else ahead_left
            if nodes[at(ahead)] == parent and nodes[at(ahead_left)] != left ^ 1:
                _ask(coder, split, Question(ahead, LEFT + hand, heading + 4 * hand, (left ^ hand) & 1, turns))
                idle = 0
        move = next_move(left, wide(nodes[at(ahead_left)]), wide(nodes[at(ahead_right)]))
        if move == STOP:
            return
        pixel, heading = advance(pixel, heading, move, stride)
        turns = (turns << 2 | move) & 0xFFFFFFFF


@inline
def _picture_span(split: Split, pixel: int) -> tuple[int, int, int]:
    """Open pixels that have nothing but sameness above, below and ahead: their likely node, count and context.

    With a count of 0, only the node's low bit has a meaning: the pixel's likelier side.
    """
    nodes, stride = split.nodes, split.stride
    expected = wide(nodes[at(pixel - 1)])
    if expected < split.kept:
        return wide(split.leans[at(expected)] >> 16 > 0), 0, 0
    above, below = nodes[at(pixel - stride - 1)], nodes[at(pixel + stride - 1)]
    length, same = 0, WIDTH
    while same == WIDTH and length < MAX_SPAN:
        here = pixel + length
        same = leading_zero_lanes(
            (load(nodes, here, WIDTH) ^ split.parent)
            | (load(nodes, here - stride, WIDTH) ^ above)
            | (load(nodes, here + stride, WIDTH) ^ below)
        )
        length += same
    return expected, length - 1 if length > MIN_SPAN else 0, (above == expected) + 2 * (below == split.parent)


@inline
def _shape_span(split: Split, pixel: int) -> tuple[int, int, int]:
    """Open pixels with no sign of the other side above them, nor in the slice before, there or just below."""
    nodes, stride, behind = split.nodes, split.stride, split.shapes.behind
    expected = wide(nodes[at(pixel - 1)])
    if expected < split.kept:
        expected = wide(nodes[at(pixel - stride)])
    if expected < split.kept:
        return wide(split.leans[at(nodes[at(pixel - behind)])] == shape_model.SIDE_1), 0, 0
    other, length, same = expected ^ 1, 0, WIDTH
    while same == WIDTH and length < MAX_SPAN:
        here = pixel + length
        signs = (  # negative where a pixel has the other side
            (load(nodes, here - stride, WIDTH) ^ other) - 1
            | (load(nodes, here - behind, WIDTH) ^ other) - 1
            | (load(nodes, here - behind + stride, WIDTH) ^ other) - 1
        )
        same = leading_zero_lanes(load(nodes, here, WIDTH) ^ split.parent | signs >> 31)
        length += same
    last = pixel + length - 1
    sure = wide(nodes[at(pixel - behind)] == expected) + (nodes[at(last - behind)] == expected)
    return expected, length, sure + (nodes[at(last - stride)] == expected)


_quiet_span = _by_model(_picture_span, _shape_span)


@inline
def _code_span(coder: Coder, split: Split, pixel: int, expected: int, span: int, ground: int, breaks: int) -> int:
    """Code how many pixels of a span are `expected`: all, or else a number found by bisection."""
    quiet = 0
    if split.scale:
        sign = 1 - 2 * (expected & 1)
        while quiet < span and sign * _wish(split, pixel + quiet) <= BREAK_COST:
            quiet += 1
    by_size, by_past = BY_SIZE + 4 * bit_length(span) + ground, BY_PAST + 2 * breaks + (expected & 1)
    if not code_flag(coder, by_size, by_past, wide(quiet < span)):
        return span
    low = 0
    while span > 1:
        half, place = span >> 1, HALF_BY_PLACE + 4 * bit_length(span) + 2 * (low == 0) + (breaks & 1)
        if code_flag(coder, place, HALF_BY_SIZE + min(span, 15), wide(quiet >= low + half)):
            low, span = low + half, span - half
        else:
            span = half
    return low
