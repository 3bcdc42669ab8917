"""The colour tree, and how each stage's place and colours in it are coded.

Node 0 stands for pixels beyond the picture, and node 1 is the first colour. Split s, counting from 1, turns one node
into node 2s, which keeps its palette index, and node 2s + 1, which gets index s.
"""

from typing import NamedTuple

import numpy as np

from codec.format.integers import bit_length, wide
from codec.format.rangecoder import POSITION, Coder, code_bit, code_flag, new_coder
from imgclust.jit import inline, kernel

ROOT = 1
MAX_DEPTH = 96  # of a node, and so the most times that a stream can ask for work on one pixel
MAX_BITS = 30  # of a coded number
CHANNEL_ORDER = (1, 0, 2, 3)

# A number is coded with two rows of weights. Within a row: unary length, top bit after the leading one, sign.
ROW = 64
TOP_BIT, SIGN = 32, 63
SIZES = 19  # bit lengths that a context tells apart
# Kinds of number; SHIFT has two, and STEP one for each channel. numba would compile anew for each plain constant.
GAP, MOVED, SHIFT, STEP = np.array([0, 1, 2, 4])
CODED_SIGN = np.False_
KINDS = 8
LAST_GAP = KINDS * 2 * SIZES * ROW  # after the weights: the last gap's bit length, then room for one step


class Colors(NamedTuple):
    """What a tree's colours are made of. A label's ID has a channel for each 16 bits."""

    channels: int
    peak: int
    categorical: bool


class Tree(NamedTuple):
    colors: np.ndarray  # (nodes, 4) uint16; channels that the picture lacks are 0
    parents: np.ndarray  # int32
    depths: np.ndarray  # uint8
    split: np.ndarray  # bool


def new_tree(color: tuple[int, ...]) -> Tree:
    tree = Tree(np.zeros((2, 4), np.uint16), np.zeros(2, np.int32), np.zeros(2, np.uint8), np.zeros(2, bool))
    tree.colors[ROOT, : len(color)] = color
    return tree


def grown(array: np.ndarray, size: int) -> np.ndarray:
    """`array` with at least `size` rows, the new ones zero. Doubling keeps many small steps linear."""
    if size <= len(array):
        return array
    larger = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def with_colors(tree: Tree, colors: int) -> Tree:
    return Tree(*(grown(array, 2 * colors) for array in tree))


def new_tree_coder(writing: bool) -> Coder:
    return new_coder(np.zeros(LAST_GAP + 5, np.int32), writing)


@kernel
def code_splits(coder: Coder, tree: Tree, first: int, ends: np.ndarray, colors: Colors) -> bool:
    """Code `len(ends)` splits from number `first`, noting the coder's position after each. False if one is invalid."""
    for index in range(ends.size):
        node = 2 * (first + index)
        previous, last_gap = tree.parents[node - 1], wide(coder.memory[LAST_GAP])
        gap = code_number(coder, GAP, last_gap, bit_length(node) >> 1, tree.parents[node] - previous - 1, CODED_SIGN)
        coder.memory[LAST_GAP] = bit_length(abs(gap))
        parent = previous + 1 + gap
        if not ROOT <= parent < node or tree.split[parent] or tree.depths[parent] == MAX_DEPTH:
            return False
        tree.split[parent] = True
        tree.parents[node] = tree.parents[node + 1] = parent
        tree.depths[node] = tree.depths[node + 1] = tree.depths[parent] + 1
        if not _code_colors(coder, tree.colors, parent, node, colors):
            return False
        ends[index] = coder.registers[POSITION]
    return True


@inline
def _code_colors(coder: Coder, colors: np.ndarray, parent: int, node: int, space: Colors) -> bool:
    """Code the step between the two new colours, then how far the first lies from its parent."""
    channels, peak, categorical = space
    scale = 0  # the step that made the parent hints at the size of this one
    for channel in range(channels):
        scale = max(scale, abs(wide(colors[parent, channel]) - wide(colors[parent ^ 1, channel])))
    steps = coder.memory[LAST_GAP + 1 :]
    longest, axis, guess, missed = 0, 0, 0, 0
    for turn in range(channels):
        channel = CHANNEL_ORDER[turn] if channels > 2 else turn
        if channel == 3 or channels == 2 or categorical:
            guess = 0  # alpha does not follow colour, nor one part of an ID another
        step = wide(colors[node + 1, channel]) - wide(colors[node, channel])
        near = bit_length(longest) if turn else bit_length(scale)
        miss = code_number(
            coder, STEP + turn, near, missed if turn > 1 else bit_length(scale), step - guess, longest == 0
        )
        step = guess + miss
        if abs(step) > peak:
            return False
        steps[channel], missed = step, bit_length(abs(miss))
        guess = step if turn == 0 else (guess + step) >> 1
        if abs(step) > longest:
            longest, axis = abs(step), channel
    if longest == 0:
        return False
    moved = 0
    for channel in range(channels):
        moved |= colors[parent, channel] != colors[node, channel]
    size = bit_length(longest)
    moved = code_flag(coder, _row(MOVED, 0, size), _row(MOVED, 1, bit_length(node) >> 1), moved)
    share = 0  # of the step, in 256ths: the parent lies on the line between its halves
    for turn in range(channels):
        channel = (axis + turn) % channels
        step, shift = steps[channel], 0
        if moved:
            sign, guess = -1 if step < 0 else 1, (abs(step) * share + 128) >> 8
            shift = sign * (wide(colors[parent, channel]) - wide(colors[node, channel]))
            shift = guess + code_number(coder, SHIFT + min(turn, 1), size, bit_length(guess), shift - guess, CODED_SIGN)
            if turn == 0:
                share = (min(max(shift, 0), longest) << 8) // longest
            shift *= sign
        kept = wide(colors[parent, channel]) - shift
        if not (0 <= kept <= peak and 0 <= kept + step <= peak):
            return False
        colors[node, channel], colors[node + 1, channel] = kept, kept + step
    return True


@inline
def _row(kind: int, which: int, size: int) -> int:
    return ((2 * kind + which) * SIZES + min(size, SIZES - 1)) * ROW


@kernel(_nrt=False, no_cpython_wrapper=True)
def code_number(coder: Coder, kind: int, first: int, second: int, value: int, plain_sign: bool) -> int:
    """Code a signed number as its bit length in unary, its lower bits and its sign."""
    first, second = _row(kind, 0, first), _row(kind, 1, second)
    length = 0
    while length < MAX_BITS and code_flag(coder, first + length, second + length, wide(abs(value) >> length != 0)):
        length += 1
    if length == 0:
        return 0
    size = 1
    for place in range(length - 2, -1, -1):
        bit = abs(value) >> place & 1
        if size == 1:
            size = 2 + code_flag(coder, first + TOP_BIT + length, second + TOP_BIT + length, bit)
        else:
            size = 2 * size + code_bit(coder, 0, bit)[0]
    if plain_sign:  # costs every split a whole bit, which bounds the splits that a chunk can hold
        negative = code_bit(coder, 0, wide(value < 0))[0]
    else:
        negative = code_flag(coder, first + SIGN, second + SIGN, wide(value < 0))
    return -size if negative else size
