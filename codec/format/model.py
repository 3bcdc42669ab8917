"""The odds that a pixel of the colour being split falls on one side or the other.

The log-odds are a plain sum: a linear predictor on 16 neighbours, one weight for each of three small contexts, and
weights for what followed three large, hashed contexts before. Those find repeated glyphs and tiles.
docs/format.md gives every step.
"""

from typing import NamedTuple

import numpy as np

from codec.format.integers import at, bit_length, wide
from codec.format.lanes import WIDTH, clamp, gather, load, store, total
from codec.format.rangecoder import WEIGHT_SHIFT, Coder, code_bit, learn, new_coder, weight
from imgclust._jit import inline

SCAN, LEFT, RIGHT = range(3)  # who asks: the raster scan, or the turtle about the pixel ahead on either hand
KINDS = 3

# Neighbours as (forward, across). Across points over the boundary being walked, or down for the scan.
_INNER = [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]
_OUTER = [(-2, 0), (0, 2), (2, 0), (0, -2), (-2, -1), (-1, -2)]
SCAN_TAPS = np.array([*_INNER, *_OUTER, (1, -2), (2, -1)])
TURTLE_TAPS = np.array([*_INNER, *_OUTER, (-2, 1), (-1, 2)])
TAPS = 2 * WIDTH
SCAN_FRAME = 8  # the turtle's frames are heading + 4 * hand
# Rounded means of what the predictor learns on photos, graphics and scans, in 32nds of a bit for each unit of lean.
SCAN_START = (16, 11, 14, 16, 1, 8, 4, 2, -5, 1, -1, -3, -3, -4, -2, -2)
TURTLE_START = (1, 8, 10, 9, -1, 2, 5, -2, -7, -1, 0, -1, -4, -4, -4, -2)

LEVELS = 16  # of contrast around the pixel; each has a predictor of its own
HASH_BITS = 17
STATES = 64
STREAKS = 12
MIN_ERROR = 128  # a smaller surprise teaches nothing
SPAN_WEIGHTS = 144  # the turtle's, for quiet spans
MAX_SAVING = 1536  # a writer counts no more than this, or the model would come to predict its own choices

NONARY = np.array([1, 9, 81, 729, 0, 0, 0, 0], np.int32)
EDGES_ONLY = np.array([1, 1, 1, 1, 0, 0, 0, 0], np.int32)
MIX = 0x2C1B3C6D
MULTIPLIERS = np.array([pow(MIX, tap + 1, 1 << 32) for tap in range(TAPS)], np.uint32).view(np.int32)

# One array holds all that a band has learnt. These are the starts of its parts.
_SIZES = [9 * TAPS, 1, 2 * KINDS, SPAN_WEIGHTS, KINDS * LEVELS * TAPS, KINDS * LEVELS, KINDS * 9**4, KINDS * 4096]
_SIZES += [3 * KINDS * STATES, 49 * STREAKS]
STREAK, BIAS, SPANS, LINEAR, USES, CLASSES, HISTORY, SEEN, AGREED, MEMORY = np.cumsum(_SIZES).tolist()

# A state is 8 * zeros + ones: what a hashed context has seen, counted up to 7. Each answer fades the other's count.
_ZEROS, _ONES = np.divmod(np.arange(STATES), 8)
NEXT_STATE = (
    np.column_stack(
        [8 * np.minimum(_ZEROS + 1, 7) + _ONES - (_ONES > 2), 8 * (_ZEROS - (_ZEROS > 2)) + np.minimum(_ONES + 1, 7)]
    )
    .ravel()
    .astype(np.uint8)
)
LEAD = (_ONES - _ZEROS).astype(np.int8)
COARSE = np.select([_ONES == 0, _ZEROS == 0], [np.minimum(_ZEROS, 2), 2 + np.minimum(_ONES, 2)], 5 + (LEAD > 0)).astype(
    np.uint8
)
# The streak counts how long the two largest contexts have been right. Columns: they were wrong, silent or right.
NEXT_STREAK = np.array([(0, streak >> 1, min(streak + 1, 32)) for streak in range(33)], np.uint8).ravel()


class Question(NamedTuple):
    pixel: int
    kind: int
    frame: int
    side: int  # that of the pixel behind; the coded bit says whether this one differs
    history: int  # the turtle's last 16 moves, or how far the scan has come


def new_band_coder(stride: int, writing: bool) -> Coder:
    memory = np.zeros(MEMORY, np.int32)
    steps = np.array([1, stride, -1, -stride, 1])
    frames = [TURTLE_TAPS @ (steps[heading], hand * steps[heading + 1]) for hand in (1, -1) for heading in range(4)]
    memory[:STREAK] = np.ravel([*frames, SCAN_TAPS @ steps[:2]])  # each frame's offsets in the plane
    shifts = np.maximum(np.arange(LEVELS) - 4, 0)[:, None] // 2
    memory[LINEAR:USES] = (np.array([SCAN_START, TURTLE_START, TURTLE_START])[:, None] << 11 >> shifts).ravel()
    memory[SEEN:AGREED] = np.tile(320 * (_ONES - _ZEROS) // (_ONES + _ZEROS + 2) << WEIGHT_SHIFT, 3 * KINDS)
    return new_coder(memory, writing, 1 << HASH_BITS)


@inline
def _recall(states: np.ndarray, key: int) -> tuple[int, int]:
    """The slot of a hashed context, and what it should hold: a check, and a state that is 0 if the check failed."""
    key = key * MIX & 0xFFFFFFFF
    slot, check = key >> 32 - HASH_BITS, (key >> 5 & 1023) * STATES
    entry = wide(states[at(slot)])
    return slot, entry if entry ^ check < STATES else check


@inline
def code_side(coder: Coder, nodes: np.ndarray, leans: np.ndarray, question: Question, wish: int) -> int:
    """Code one pixel's side. A writer takes side 1 unless that costs `wish` 256ths of a bit more than side 0."""
    memory = coder.memory
    pixel, kind, frame, side, history = question
    inner = gather(leans, nodes, pixel, memory, frame * TAPS)
    outer = gather(leans, nodes, pixel, memory, frame * TAPS + WIDTH)

    salt = 6 * nodes[at(pixel)] + 2 * kind + side
    near = total(inner * load(MULTIPLIERS, 0)) + 9 * salt + frame
    slot0, entry0 = _recall(coder.states, total(inner * inner * load(EDGES_ONLY, 0)) + salt)
    slot1, entry1 = _recall(coder.states, near + total(outer * load(MULTIPLIERS, WIDTH)))
    slot2, entry2 = _recall(coder.states, near + history * MIX)
    state0, state1, state2 = entry0 & STATES - 1, entry1 & STATES - 1, entry2 & STATES - 1

    sign = 1 - 2 * side  # so that a positive lean always speaks for a change of side
    inner, outer = (inner >> 16) * sign, (outer >> 16) * sign
    classes = inner << 28 >> 28
    contrast = (total(inner * clamp(inner, 1)) >> 7) + 4
    length = bit_length(contrast)
    level = min(2 * length + (contrast >> length - 2 & 1) - 6, LEVELS - 1)
    row = kind * LEVELS + level
    inner, outer = clamp(inner, 64 * contrast), clamp(outer, 64 * contrast)
    inner_weights, outer_weights = load(memory, LINEAR + row * TAPS), load(memory, LINEAR + row * TAPS + WIDTH)

    streak = memory[STREAK]
    pattern = CLASSES + kind * 9**4 + 9**4 // 2 + total(classes * load(NONARY, 0))
    path = HISTORY + kind * 4096 + (history & 4095)
    agreed = AGREED + 49 * min(streak, STREAKS - 1) + 7 * COARSE[at(state1)] + COARSE[at(state2)]
    busy = (  # these weights are few and much used, so they share the predictor's rate
        BIAS + 2 * kind + side,
        SEEN + kind * STATES + state0,
        SEEN + (KINDS + kind) * STATES + state1,
        SEEN + (2 * KINDS + kind) * STATES + state2,
    )
    logit = total((inner_weights >> 6) * inner + (outer_weights >> 6) * outer) >> 10
    logit += weight(memory, pattern) + weight(memory, path) + weight(memory, agreed)
    for index in range(4):
        logit += weight(memory, busy[index])
    bit, error = code_bit(coder, logit, wide(sign * wish + min(max(logit, -MAX_SAVING), MAX_SAVING) > 0))

    coder.states[at(slot0)] = entry0 - state0 + NEXT_STATE[at(2 * state0 + bit)]
    coder.states[at(slot1)] = entry1 - state1 + NEXT_STATE[at(2 * state1 + bit)]
    coder.states[at(slot2)] = entry2 - state2 + NEXT_STATE[at(2 * state2 + bit)]
    vote = (LEAD[at(state1)] + LEAD[at(state2)]) * (2 * bit - 1)
    memory[STREAK] = NEXT_STREAK[at(3 * streak + (vote >= 0) + (vote > 0))]
    if abs(error) > MIN_ERROR:
        learn(memory, pattern, error)
        learn(memory, path, error)
        learn(memory, agreed, error)
        uses = memory[at(USES + row)]
        memory[at(USES + row)] = uses + (uses < 4096)
        step = error * (18 + (64 >> bit_length(uses >> 6))) >> 6
        for index in range(4):
            memory[at(busy[index])] += 48 * step
        shift = max(level, 4) + 10  # two levels double the leans, so this keeps the step in proportion
        store(memory, LINEAR + row * TAPS, inner_weights + (inner * step + (1 << shift - 1) >> shift))
        store(memory, LINEAR + row * TAPS + WIDTH, outer_weights + (outer * step + (1 << shift - 1) >> shift))
    return side ^ bit
