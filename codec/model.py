"""The odds that a pixel of the colour being split falls on one side or the other.

The log-odds are a plain sum: a linear predictor on 24 neighbours, one weight for each of several small contexts,
and one for what followed each of several large, hashed contexts before. Those find repeated glyphs and tiles.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as at

from codec.lanes import bit_length, clamp, gather, load, store, total
from codec.rangecoder import WEIGHT_SHIFT, Coder, code_bit, learn, rate_table, weight
from imgclust._jit import inline

# Neighbours as (forward, across), nearest first. Across points to the other side of the boundary being walked.
NEIGHBOURS = np.array(
    [
        [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)],
        [(-2, 0), (0, 2), (2, 0), (0, -2), (-2, 1), (-2, -1), (-1, 2), (-1, -2)],
        [(1, 2), (1, -2), (2, 1), (2, -1), (-2, 2), (-2, -2), (2, 2), (2, -2)],
    ]
).reshape(-1, 2)
TAPS = len(NEIGHBOURS)
SCAN, LEFT, RIGHT = range(3)  # who asks: the raster scan, or the turtle about the pixel ahead on either hand
UNIT = 256  # the lean of the new colour; the kept one has -UNIT
MAX_LEAN = 16

TERNARY = (3 ** np.arange(8)).astype(np.int32)
NONARY = np.array([1, 9, 81, 729, 0, 0, 0, 0], np.int32)
FOUR = np.array([1, 1, 1, 1, 0, 0, 0, 0], np.int32)
MULTIPLIERS = np.array([pow(0x2F0B4C47, n + 1, 1 << 32) for n in range(TAPS)], np.uint32).view(np.int32)
MIX = 0x2C1B3C6D

LEVELS = 16
HASH_BITS = 17
STATES = 64


def _offsets(*sizes: int) -> list[int]:
    return np.cumsum([0, *sizes]).tolist()


(TUNE, RATES, FRAMES, LOCAL, SPANS, LINEAR, USES, SIGNS, CLASSES, FAR, TURNS, ENDGAME, SEEN, HASHED, MEMORY) = _offsets(
    64,
    256,
    8 * TAPS,
    64,
    1024,
    3 * LEVELS * TAPS,
    3 * LEVELS,
    3 * 3**8,
    3 * 9**4,
    3 * 3**8,
    3 * 4096,
    64,
    4 * 3 * STATES * STATES,
    1 << HASH_BITS,
)
T = np.zeros(64, np.int32)
T[:20] = [24, 1000, 12, 60, 1000, 12, 10, 15, 15, 60, 0, 40, 1, 0, 1, 0, 0, 0, 0, 0]
INIT = np.zeros((3, LEVELS, TAPS))


def _next_states() -> np.ndarray:
    """A state counts the 0s and 1s that a context has seen, up to 7 each. One answer makes the other's count fade."""
    table = np.zeros((STATES, 2), np.int32)
    for zeros in range(8):
        for ones in range(8):
            table[8 * zeros + ones] = (
                8 * min(zeros + 1, 7) + ones - (ones > 2),
                8 * (zeros - (zeros > 2)) + min(ones + 1, 7),
            )
    return table.ravel()


NEXT_STATE = _next_states()


class Question(NamedTuple):
    pixel: int
    kind: int
    frame: int  # heading + 4 * mirrored
    side: int  # that of the pixel behind; the answer is whether this one differs
    turns: int  # the path's last turns, two bits each
    endgame: int


def new_memory(stride: int) -> np.ndarray:
    memory = np.zeros(MEMORY, np.int32)
    memory[:64] = T
    memory[RATES : RATES + 64] = rate_table(*T[1:4])
    memory[RATES + 64 : RATES + 128] = rate_table(*T[4:7])
    steps = np.array([1, stride, -1, -stride])
    frames = [
        NEIGHBOURS @ (steps[heading], across * steps[(heading + 1) % 4]) for across in (1, -1) for heading in range(4)
    ]
    memory[FRAMES:LOCAL] = np.ravel(frames)
    memory[LINEAR:USES] = INIT.ravel()
    zeros, ones = np.divmod(np.arange(STATES), 8)
    one = (ones - zeros) * T[11] * 8 // (ones + zeros + 2)
    memory[SEEN : SEEN + 12 * STATES] = np.tile(one << WEIGHT_SHIFT, 12)
    return memory


class Axis(NamedTuple):
    """Projects a colour on the line from a split's kept colour to its new one."""

    direction: tuple[int, int, int, int]
    middle: int
    length: int
    inverse: int


@inline
def split_axis(colors: np.ndarray, node: int) -> Axis:
    a, b = colors[node], colors[node + 1]
    steps = (np.int64(b[0]) - a[0], np.int64(b[1]) - a[1], np.int64(b[2]) - a[2], np.int64(b[3]) - a[3])
    longest = max(abs(steps[0]), abs(steps[1]), abs(steps[2]), abs(steps[3]))
    direction = (
        (64 * steps[0] + longest) // (2 * longest),
        (64 * steps[1] + longest) // (2 * longest),
        (64 * steps[2] + longest) // (2 * longest),
        (64 * steps[3] + longest) // (2 * longest),
    )
    low, high = _project(colors, node, direction), _project(colors, node + 1, direction)
    return Axis(direction, low + high, high - low, (1 << 26) // (high - low))


@inline
def _project(colors: np.ndarray, node: int, direction: tuple[int, int, int, int]) -> int:
    row = at(node)
    return (
        colors[row, 0] * direction[0]
        + colors[row, 1] * direction[1]
        + colors[row, 2] * direction[2]
        + colors[row, 3] * direction[3]
    )


@inline
def lean(colors: np.ndarray, node: int, axis: Axis) -> int:
    """Where another colour lies along the axis. The low four bits hold its class: 2, 3 or 4 by distance."""
    offset = 2 * _project(colors, node, axis.direction) - axis.middle
    sixteenths = min(abs(offset), MAX_LEAN * axis.length) * axis.inverse >> 22
    size = 16 * sixteenths + 2 + (sixteenths >= 24) + (sixteenths >= 56)
    return size if offset > 0 else -size


@inline
def _recall(memory: np.ndarray, key: int) -> tuple[int, int]:
    """The slot of a hashed context, and what it should hold: a check, and a state that is 0 if the check failed."""
    key = (key ^ (key & 0xFFFFFFFF) >> 15) * MIX & 0xFFFFFFFF
    slot, check = HASHED + (key >> (32 - HASH_BITS)), (key & 0xFFFFFF) * STATES
    entry = np.int64(memory[at(slot)])
    return slot, entry if entry ^ check < STATES else check


@inline
def _remember(memory: np.ndarray, slot: int, entry: int, bit: int) -> None:
    memory[at(slot)] = (entry & -STATES) + NEXT_STATE[at(2 * (entry & (STATES - 1)) + bit)]


@inline
def code_side(coder: Coder, nodes: np.ndarray, leans: np.ndarray, question: Question, wish: int) -> int:
    """Code one pixel's side. A writer takes side 1 unless that costs over `wish` 256ths of a bit more than side 0."""
    memory = coder.memory
    pixel, kind, frame, side, turns, endgame = question
    sign = 1 - 2 * side  # so that a positive lean always speaks for a change of side
    offsets = FRAMES + frame * TAPS
    inner = gather(nodes, pixel, load(memory, offsets))
    middle = gather(nodes, pixel, load(memory, offsets + 8))
    outer = gather(nodes, pixel, load(memory, offsets + 16))

    salt = nodes[at(pixel)] * 6 + 2 * kind + side
    near = total(inner * load(MULTIPLIERS, 0)) + salt * MIX
    wide = total(middle * load(MULTIPLIERS, 8) + outer * load(MULTIPLIERS, 16)) + near + frame
    mixed = inner * MIX
    slot0, entry0 = _recall(memory, total((mixed ^ (mixed >> 13)) * load(FOUR, 0)) + salt)
    slot1, entry1 = _recall(memory, near)
    slot2, entry2 = _recall(memory, wide)
    slot3, entry3 = _recall(memory, (turns & 0xFFFFFFFF) * 0x3D4D51CB + near + frame + 99)

    x0, x1, x2 = gather(leans, 0, inner) * sign, gather(leans, 0, middle) * sign, gather(leans, 0, outer) * sign
    classes = x0 << 28 >> 28
    signs = clamp(classes, 1)
    signs1 = clamp(x1 << 28 >> 28, 1)
    activity = total(x0 * signs) >> 7
    length = bit_length(activity | 4)
    level = min(max(2 * length + (activity >> (length - 2) & 1) - 6, 0), LEVELS - 1)
    row = kind * LEVELS + level
    taps = LINEAR + row * TAPS
    w0, w1, w2 = load(memory, taps), load(memory, taps + 8), load(memory, taps + 16)
    limit = ((activity + 4) << 4) * memory[9] >> 4
    x0, x1, x2 = clamp(x0, limit), clamp(x1, limit), clamp(x2, limit)
    linear = total((w0 >> 6) * x0 + (w1 >> 6) * x1 + (w2 >> 6) * x2) >> 10

    s0 = SIGNS + kind * 3**8 + total((signs + 1) * load(TERNARY, 0))
    s1 = CLASSES + kind * 9**4 + total((classes + 4) * load(NONARY, 0))
    s2 = TURNS + kind * 4096 + (turns & 4095)
    s3 = LOCAL + 2 * kind + side
    s4 = ENDGAME + endgame
    s5 = FAR + kind * 3**8 + total((signs1 + 1) * load(TERNARY, 0))
    h0 = SEEN + kind * STATES + (entry0 & 63)
    h1 = SEEN + (3 + kind) * STATES + (entry1 & 63)
    h2 = SEEN + (6 + kind) * STATES + (entry2 & 63)
    h3 = SEEN + (9 + kind) * STATES + (entry3 & 63)
    off = memory[10]
    logit = linear
    for n, slot in enumerate((s0, s1, s2, s3, s4, s5, h0, h1, h2, h3)):
        if not off >> n & 1:
            logit += weight(memory, slot)

    logit = min(max(logit, -4095), 4095)
    bit, error = code_bit(coder, logit, np.int64(sign * wish + logit > 0))
    memory[63] += 1

    _remember(memory, slot0, entry0, bit)
    _remember(memory, slot1, entry1, bit)
    _remember(memory, slot2, entry2, bit)
    _remember(memory, slot3, entry3, bit)
    if abs(error) > memory[0]:
        memory[62] += 1
        for slot in (s0, s1, s2, s3, s4, s5):
            learn(memory, slot, error, memory[RATES:])
        for slot in (h0, h1, h2, h3):
            learn(memory, slot, error, memory[RATES + 64 :])
        uses = memory[at(USES + row)]
        memory[at(USES + row)] = uses + (uses < 1 << 16)
        rate = memory[8] + (memory[7] * 4 >> (bit_length(uses >> 6)))
        step = error * rate >> (6 + max(level - 4, 0) * memory[12])
        store(memory, taps, w0 + ((x0 * step + 8192) >> 14))
        store(memory, taps + 8, w1 + ((x1 * step + 8192) >> 14))
        store(memory, taps + 16, w2 + ((x2 * step + 8192) >> 14))
    return side ^ bit
