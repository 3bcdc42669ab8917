"""The shape model: the odds of a pixel's side in a volume or a label map, where the slices before tell the most.

The log-odds are the sum of six weights, each chosen by a pattern of neighbours and of the turtle's last moves.
docs/format.md gives every step.
"""

import numpy as np

from codec.format.integers import at, wide
from codec.format.questions import FRAMES, MIX, SPAN_WEIGHTS, Question, choose, frame_offsets
from codec.format.rangecoder import Coder, code_bit, learn, new_coder, starts, weight
from imgclust.jit import inline

OPEN, OTHER_LABEL, SIDE_0, SIDE_1 = range(4)  # all that the model reads of a neighbour
TAPS = 16
# Neighbours as (slices back, forward, across). Few lie in this slice, since the turtle's moves say as much.
PLACES = np.array(
    [
        *[(0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 1, -1), (0, 2, 0)],
        *[(1, 0, 0), (1, -1, 0), (1, 1, 0), (1, 0, -1), (1, -1, 1), (1, 1, 1), (1, 1, -1), (1, -1, -1)],
        *[(2, 0, 0), (2, 0, 1), (2, 0, -1)],
    ]
)
# Each context's taps, how many moves it sees, and whether it knows the side. A search on real volumes chose them.
_CONTEXTS = [
    ((0, 1, 2, 5, 6, 8, 10, 11, 12), 2, False),
    ((0, 2, 3, 5, 6, 7, 8, 13, 14, 15), 0, False),
    ((), 5, False),
    ((0, 1, 3, 5, 7), 0, False),
    ((0, 3, 4, 5, 9, 10, 11, 12), 0, True),
    ((0, 5, 13, 14), 1, True),
]
TAP_MASKS = np.array([sum(3 << 2 * tap for tap in taps) for taps, _, _ in _CONTEXTS])
QUESTION_MASKS = np.array([4**moves - 1 << 3 | side << 2 | 3 for _, moves, side in _CONTEXTS])
LOW_BITS = 0x55555555  # of each tap's two
SECOND_MIX = 0x7E630F21
HASH_BITS = 16
MIN_ERROR = 512  # a smaller surprise teaches nothing

SPANS, OFFSETS, PATTERNS, MEMORY = starts(
    SPAN_WEIGHTS,  # SPANS
    FRAMES * TAPS,  # OFFSETS[frame][tap], in the plane
    1 << HASH_BITS,  # PATTERNS[slot]
)


def new_shape_coder(stride: int, behind: int, writing: bool) -> Coder:
    memory = np.zeros(MEMORY, np.int32)
    within = frame_offsets(PLACES[:, 1:], PLACES[:, 1:], stride)
    memory[OFFSETS:PATTERNS] = within - np.tile(PLACES[:, 0] * behind, FRAMES)
    return new_coder(memory, writing)


@inline
def entry(node: int, lean: int) -> int:
    return (SIDE_1 if lean > 0 else SIDE_0) if lean else OPEN


@inline
def _slot(pattern: int, asked: int, context: int) -> int:
    key = (pattern & TAP_MASKS[context]) * MIX + (8 * (asked & QUESTION_MASKS[context]) + context) * SECOND_MIX
    return PATTERNS + ((key & 0xFFFFFFFF) >> 32 - HASH_BITS)


@inline
def code_side(coder: Coder, nodes: np.ndarray, entries: np.ndarray, question: Question, wish: int) -> int:
    """Code one pixel's side. A writer takes side 1 unless that costs `wish` 256ths of a bit more than side 0."""
    memory = coder.memory
    pixel, kind, frame, side, history = question
    pattern = 0
    for tap in range(TAPS):
        pattern |= wide(entries[at(nodes[at(pixel + memory[at(OFFSETS + frame * TAPS + tap)])])]) << 2 * tap
    pattern ^= (pattern >> 1 & LOW_BITS) * side  # so that 2 is always this side, and 3 the other
    asked = history << 3 | side << 2 | kind
    logit = 0
    for context in range(len(TAP_MASKS)):
        logit += weight(memory, _slot(pattern, asked, context))
    bit, error = code_bit(coder, logit, choose((1 - 2 * side) * wish, logit))
    if abs(error) > MIN_ERROR:
        for context in range(len(TAP_MASKS)):
            learn(memory, _slot(pattern, asked, context), error + (error >> 1))
    return side ^ bit
