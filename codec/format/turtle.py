"""Coding a split's boundary: a raster scan finds where each path starts, and the turtle walks it move by move."""

from typing import NamedTuple

import numpy as np

from codec.format.canvas import MARGIN, Canvas
from codec.format.integers import at, bit_length, wide
from codec.format.lanes import WIDTH, leading_zero_lanes, load
from codec.format.leans import UNIT, lean_entry, other_lean, split_axis
from codec.format.model import LEFT, SCAN, SCAN_FRAME, SPANS, Question, code_side
from codec.format.rangecoder import POSITION, Coder, code_flag
from codec.format.tree import Tree
from imgclust._jit import inline, kernel

EAST, SOUTH = 0, 1
STRAIGHT, TURN_RIGHT, STOP, TURN_LEFT = range(4)  # what a move adds to the heading
MIN_SPAN, MAX_SPAN = 4, 512
BY_SIZE, BY_PAST, HALF_BY_PLACE, HALF_BY_SIZE = (SPANS + start for start in (0, 48, 80, 128))  # weights for spans
BREAK_COST = 1200  # a writer breaks a quiet span only for a wish of more 256ths of a bit than this
FEW_NODES = 512  # up to here, working out every lean is cheaper than finding the ones that matter


class Split(NamedTuple):
    """What the scan and the turtle need while one node becomes `kept` and `kept + 1`."""

    nodes: np.ndarray
    leans: np.ndarray  # by node
    wishes: np.ndarray  # the writer's plane of wishes for side 1; empty for a reader
    scale: int  # turns wishes into 4096ths of a bit; 0 for a reader
    stride: int
    parent: int
    kept: int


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
    coder: Coder,
    canvas: Canvas,
    tree: Tree,
    band: int,
    first: int,
    ends: np.ndarray,
    wishes: np.ndarray,
    scales: np.ndarray,
) -> None:
    """Code one band's share of `len(ends)` splits from number `first`, noting the coder's position after each."""
    leans = np.empty(2 * (first + ends.size), np.int32)
    for index in range(ends.size):
        kept = 2 * (first + index)
        split = Split(canvas.nodes, leans, wishes, wide(scales[index]), canvas.stride, wide(tree.parents[kept]), kept)
        start = wide(canvas.heads[split.parent, band])
        if start and coder.registers[POSITION] <= coder.data.size:
            _fill_leans(split, canvas.links, tree.colors, start)
            canvas.heads[kept, band], canvas.heads[kept + 1, band] = _scan(coder, split, canvas.links, start)
        ends[index] = coder.registers[POSITION]


@inline
def _fill_leans(split: Split, links: np.ndarray, colors: np.ndarray, start: int) -> None:
    """Work out the leans that this split will meet, in time that follows its pixels and not the palette."""
    nodes, leans, axis = split.nodes, split.leans, split_axis(colors, split.kept)
    budget = split.kept if split.kept > FEW_NODES else 0
    while start and budget > 0:
        pixel = start
        while nodes[at(pixel)] == split.parent and budget > 0:
            for column in range(-MARGIN if pixel == start else MARGIN, MARGIN + 1):
                for row in range(-MARGIN, MARGIN + 1):
                    node = nodes[at(pixel + row * split.stride + column)]
                    leans[at(node)] = lean_entry(node, other_lean(colors, node, axis))
                    budget -= 2
            pixel += 1
        start = links[at(start)]
    if budget <= 0:  # the palette is the shorter list
        for node in range(split.kept):
            leans[node] = lean_entry(node, other_lean(colors, node, axis))
    leans[0], leans[split.parent] = 0, lean_entry(split.parent, 0)
    leans[split.kept], leans[split.kept + 1] = lean_entry(split.kept, -UNIT - 1), lean_entry(split.kept + 1, UNIT + 1)


@kernel(_nrt=False)
def _scan(coder: Coder, split: Split, links: np.ndarray, start: int) -> tuple[int, int]:
    """Settle every pixel in a list of runs, and relink them as two lists. Returns the heads of those."""
    nodes, stride, parent, kept = split.nodes, split.stride, split.parent, split.kept
    heads, tails = (0, 0), (0, 0)
    breaks = 0  # of the last four spans, a bit each
    while start:
        pixel, start = start, wide(links[at(start)])
        while nodes[at(pixel)] == parent or nodes[at(pixel)] >= kept:
            before = wide(nodes[at(pixel - 1)])
            if nodes[at(pixel)] == parent:
                span = _quiet_span(split, pixel) if before >= kept else 0
                if span >= MIN_SPAN:
                    quiet = _code_span(coder, split, pixel, span, breaks)
                    breaks = 2 * breaks + (quiet < span) & 15
                    for offset in range(quiet):
                        nodes[at(pixel + offset)] = before
                    pixel += quiet
                    if quiet == span:
                        continue
                    nodes[at(pixel)] = before ^ 1
                else:
                    side = wide(split.leans[at(before)] >> 16 > 0)
                    last = start == 0 and nodes[at(pixel + 1)] != parent  # a side that is still empty must come now
                    question = Question(
                        pixel,
                        wide(SCAN),
                        wide(SCAN_FRAME),
                        side,
                        (heads[side] == 0) + 2 * (heads[1 - side] == 0) + 4 * last,
                    )
                    nodes[at(pixel)] = kept + code_side(coder, nodes, split.leans, question, _wish(split, pixel))
                sibling = nodes[at(pixel)] ^ 1
                edges = (before == sibling) << SOUTH | (nodes[at(pixel - stride)] == sibling) << EAST
                while edges:
                    heading = edges >> 1
                    _walk(coder, split, pixel if heading == SOUTH else pixel - stride, heading)
                    edges ^= 1 << heading
            node = wide(nodes[at(pixel)])
            if node != nodes[at(pixel - 1)]:
                links[at(pixel)] = 0
                if tails[node & 1]:
                    links[at(tails[node & 1])] = pixel
                else:
                    heads = (heads[0], pixel) if node & 1 else (pixel, heads[1])
                tails = (tails[0], pixel) if node & 1 else (pixel, tails[1])
            pixel += 1
    return heads


@inline
def _wish(split: Split, pixel: int) -> int:
    return split.wishes[at(pixel)] * split.scale >> 4 if split.scale else 0


@inline
def _walk(coder: Coder, split: Split, pixel: int, heading: int) -> None:
    """Follow a boundary from the edge that has `pixel` on its left, coding each move that is not yet certain."""
    nodes, stride, parent, kept = split.nodes, split.stride, split.parent, split.kept
    left = wide(nodes[at(pixel)])
    turns, idle = STOP, 0
    while idle < 2:  # after two moves that ask nothing, the turtle is on known ground
        idle += 1
        ahead_left = pixel + step(heading, stride)
        ahead_right = ahead_left + step(heading + 1, stride)
        for hand in range(2):
            ahead = ahead_right if hand else ahead_left
            if nodes[at(ahead)] == parent and nodes[at(ahead_left)] != left ^ 1:
                question = Question(ahead, LEFT + hand, heading + 4 * hand, (left ^ hand) & 1, turns)
                nodes[at(ahead)] = kept + code_side(coder, nodes, split.leans, question, _wish(split, ahead))
                idle = 0
        move = next_move(left, wide(nodes[at(ahead_left)]), wide(nodes[at(ahead_right)]))
        if move == STOP:
            return
        pixel, heading = advance(pixel, heading, move, stride)
        turns = (turns << 2 | move) & 0xFFFFFFFF


@inline
def _quiet_span(split: Split, pixel: int) -> int:
    """How many pixels from here on are unsettled and have nothing but sameness above, below and ahead."""
    nodes, stride = split.nodes, split.stride
    above, below = nodes[at(pixel - stride - 1)], nodes[at(pixel + stride - 1)]
    length = 0
    while length < MAX_SPAN:
        here = pixel + length
        same = leading_zero_lanes(
            (load(nodes, here) ^ split.parent)
            | (load(nodes, here - stride) ^ above)
            | (load(nodes, here + stride) ^ below)
        )
        length += same
        if same < WIDTH:
            break
    return length - 1


@inline
def _code_span(coder: Coder, split: Split, pixel: int, span: int, breaks: int) -> int:
    """Code how many pixels of a span go on as the one before it: all, or else a number found by bisection."""
    nodes, stride = split.nodes, split.stride
    before = nodes[at(pixel - 1)]
    quiet = 0
    if split.scale:
        sign = 1 - 2 * (before & 1)
        while quiet < span and sign * _wish(split, pixel + quiet) <= BREAK_COST:
            quiet += 1
    ground = (nodes[at(pixel - stride)] == before) + 2 * (nodes[at(pixel + stride)] == split.parent)
    by_size, by_past = BY_SIZE + 4 * bit_length(span) + ground, BY_PAST + 2 * breaks + (before & 1)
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
