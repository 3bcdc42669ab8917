"""The picture model: the odds that a pixel of the colour being split falls on one side or the other.

The log-odds are a plain sum: a linear predictor on 16 neighbours, one weight for each of three small contexts, and
weights for what followed three large, hashed contexts before. Those find repeated glyphs and tiles.
docs/format.md gives every step.
"""

import numpy as np

from codec.format.integers import at, bit_length, wide
from codec.format.lanes import clip, gather, load, store, total
from codec.format.questions import FRAMES, KINDS, MIX, SPAN_WEIGHTS, Question, choose, frame_offsets
from codec.format.rangecoder import WEIGHT_SHIFT, Coder, code_bit, learn, new_coder, starts, weight
from imgclust.jit import inline

# Neighbours as (forward, across). Across points over the boundary being walked, or down for the scan.
_INNER = [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]
_OUTER = [(-2, 0), (0, 2), (2, 0), (0, -2), (-2, -1), (-1, -2)]
SCAN_TAPS = np.array([*_INNER, *_OUTER, (1, -2), (2, -1)])
TURTLE_TAPS = np.array([*_INNER, *_OUTER, (-2, 1), (-1, 2)])
TAPS, WIDTH = 16, 8  # the inner taps fill one set of lanes, and the outer ones another
# Rounded means of what the predictor learns on photos, graphics and scans, in 32nds of a bit for each unit of lean.
SCAN_START = (16, 11, 14, 16, 1, 8, 4, 2, -5, 1, -1, -3, -3, -4, -2, -2)
TURTLE_START = (1, 8, 10, 9, -1, 2, 5, -2, -7, -1, 0, -1, -4, -4, -4, -2)

LEVELS = 16  # of contrast around the pixel; each has a predictor of its own
HASH_BITS = 17
PATTERNS = 9**4  # the classes of the four nearest neighbours
HISTORIES = 4**6  # the turtle's last six moves
STATES, COARSE_STATES = 64, 7
STREAKS = 12
MIN_ERROR = 128  # a smaller surprise teaches nothing

NONARY = np.array([1, 9, 81, 729, 0, 0, 0, 0], np.int32)
EDGES_ONLY = np.array([1, 1, 1, 1, 0, 0, 0, 0], np.int32)
MULTIPLIERS = np.array([pow(MIX, tap + 1, 1 << 32) for tap in range(TAPS)], np.uint32).view(np.int32)

# One array holds all that a band has learnt. Its tables have the names and shapes of docs/format.md.
SPANS, OFFSETS, STREAK, BIAS, LINEAR, USES, CLASSES, HISTORY, SEEN, AGREED, MEMORY = starts(
    SPAN_WEIGHTS,  # SPANS
    FRAMES * TAPS,  # OFFSETS[frame][tap], in the plane
    1,  # STREAK
    KINDS * 2,  # BIAS[kind][side]
    KINDS * LEVELS * TAPS,  # LINEAR[kind][level][tap]
    KINDS * LEVELS,  # USES[kind][level]
    KINDS * PATTERNS,  # CLASSES[kind][pattern]
    KINDS * HISTORIES,  # HISTORY[kind][moves]
    3 * KINDS * STATES,  # SEEN[context][kind][state]
    STREAKS * COARSE_STATES**2,  # AGREED[streak][coarse state][coarse state]
)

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


def new_picture_coder(stride: int, writing: bool) -> Coder:
    memory = np.zeros(MEMORY, np.int32)
    memory[OFFSETS:STREAK] = frame_offsets(TURTLE_TAPS, SCAN_TAPS, stride)
    shifts = np.maximum(np.arange(LEVELS) - 4, 0)[:, None] // 2
    memory[LINEAR:USES] = (np.array([SCAN_START, TURTLE_START, TURTLE_START])[:, None] << 11 >> shifts).ravel()
    memory[SEEN:AGREED] = np.tile(320 * (_ONES - _ZEROS) // (_ONES + _ZEROS + 2) << WEIGHT_SHIFT, 3 * KINDS)
    return new_coder(memory, writing, 1 << HASH_BITS)


@inline
def entry(node: int, lean: int) -> int:
    """All that the model reads of a neighbour, in one word."""
    return (lean << 16) + (node & 0xFFFF)


@inline
def _recall(states: np.ndarray, key: int) -> tuple[int, int]:
    """The slot of a hashed context, and what it should hold: a check, and a state that is 0 if the check failed."""
    key = (key & 0xFFFFFFFF) * MIX & 0xFFFFFFFF
    slot, check = key >> 32 - HASH_BITS, (key >> 5 & 1023) * STATES
    held = wide(states[at(slot)])
    return slot, held if held ^ check < STATES else check


@inline
def code_side(coder: Coder, nodes: np.ndarray, leans: np.ndarray, question: Question, wish: int) -> int:
    """Code one pixel's side. A writer takes side 1 unless that costs `wish` 256ths of a bit more than side 0."""
    memory = coder.memory
    pixel, kind, frame, side, history = question
    inner = gather(leans, nodes, pixel, memory, OFFSETS + frame * TAPS, WIDTH)
    outer = gather(leans, nodes, pixel, memory, OFFSETS + frame * TAPS + WIDTH, WIDTH)

    salt = 6 * wide(nodes[at(pixel)]) + 2 * kind + side
    near = total(inner * load(MULTIPLIERS, 0, WIDTH)) + 9 * salt + frame
    slot0, held0 = _recall(coder.states, total(inner * inner * load(EDGES_ONLY, 0, WIDTH)) + salt)
    slot1, held1 = _recall(coder.states, near + total(outer * load(MULTIPLIERS, WIDTH, WIDTH)))
    slot2, held2 = _recall(coder.states, near + history * MIX)
    state0, state1, state2 = held0 & STATES - 1, held1 & STATES - 1, held2 & STATES - 1

    sign = 1 - 2 * side  # so that a positive lean always speaks for a change of side
    inner, outer = (inner >> 16) * sign, (outer >> 16) * sign
    classes = inner << 28 >> 28
    contrast = (total(inner * clip(inner, -1, 1)) >> 7) + 4
    length = bit_length(contrast)
    level = min(2 * length + (contrast >> length - 2 & 1) - 6, LEVELS - 1)
    row = kind * LEVELS + level
    linear, limit = LINEAR + row * TAPS, 64 * contrast
    inner, outer = clip(inner, -limit, limit), clip(outer, -limit, limit)
    inner_weights, outer_weights = load(memory, linear, WIDTH), load(memory, linear + WIDTH, WIDTH)

    streak = memory[STREAK]
    pattern = CLASSES + kind * PATTERNS + PATTERNS // 2 + total(classes * load(NONARY, 0, WIDTH))
    path = HISTORY + kind * HISTORIES + (history & HISTORIES - 1)
    agreed = (
        AGREED
        + (min(streak, STREAKS - 1) * COARSE_STATES + wide(COARSE[at(state1)])) * COARSE_STATES
        + wide(COARSE[at(state2)])
    )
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
    bit, error = code_bit(coder, logit, choose(sign * wish, logit))

    coder.states[at(slot0)] = held0 - state0 + wide(NEXT_STATE[at(2 * state0 + bit)])
    coder.states[at(slot1)] = held1 - state1 + wide(NEXT_STATE[at(2 * state1 + bit)])
    coder.states[at(slot2)] = held2 - state2 + wide(NEXT_STATE[at(2 * state2 + bit)])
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
        store(memory, linear, inner_weights + (inner * step + (1 << shift - 1) >> shift))
        store(memory, linear + WIDTH, outer_weights + (outer * step + (1 << shift - 1) >> shift))
    return side ^ bit
