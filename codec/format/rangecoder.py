"""A binary range coder that is told log-odds, and the adaptive weights that supply them.

Every `code_` function serves both directions: it writes the value that it is given, or ignores it and reads one.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from codec.format.integers import at, wide
from imgclust.jit import inline

WINDOW = 4  # the reader holds this many bytes more than the writer has let go of
MAX_LOGIT = 4095  # log-odds are in 256ths of a bit
CERTAIN = 65536
VALUE, RANGE, POSITION, WRITING = range(4)


def _odds_table() -> np.ndarray:
    """The chance of the less likely answer for each `abs(logit) >> 2`, from integers so that all platforms agree."""
    chances, odds = [], 1 << 29
    for _ in range((MAX_LOGIT >> 2) + 1):
        chances.append(max(1, odds // (((1 << 29) + odds) >> 16)))
        odds -= odds // 93
    return np.array(chances, np.uint16)


UNLIKELY = _odds_table()
# A weight's low bits add up its errors so far. It takes long steps while it knows little.
COUNT_BITS = 10
MAX_COUNT = (1 << COUNT_BITS) - 1
WEIGHT_SHIFT = COUNT_BITS + 6
RATES = (24 + 48000 // (24 + np.arange(MAX_COUNT + 1))).astype(np.int16)


class Coder(NamedTuple):
    registers: np.ndarray
    data: np.ndarray
    memory: np.ndarray  # all that has been learnt so far
    states: np.ndarray  # but for what hashed contexts have seen


def starts(*sizes: int) -> list[int]:
    """Where tables of these sizes start in one array of memory, and then its length."""
    return [0, *accumulate(sizes)]


def new_coder(memory: np.ndarray, writing: bool, states: int = 0) -> Coder:
    # A range of 0 marks a reader that has yet to fill its window.
    registers = np.array([0, 0xFFFFFFFF if writing else 0, 0, writing], np.int64)
    return Coder(registers, np.empty(0, np.uint8), memory, np.zeros(states, np.uint16))


def with_room(coder: Coder, room: int) -> Coder:
    """The same writer, able to take `room` more bytes."""
    used = coder.registers[POSITION]
    if used + room <= coder.data.size:
        return coder
    data = np.empty(2 * used + room, np.uint8)
    data[:used] = coder.data[:used]
    return coder._replace(data=data)


def written(coder: Coder) -> bytes:
    value, _, used = coder.registers[:WRITING].tolist()
    if used > coder.data.size:
        raise OverflowError("the range coder ran out of room")
    return coder.data[:used].tobytes() + value.to_bytes(WINDOW)


def with_input(coder: Coder, data: bytes | memoryview) -> Coder:
    """The same reader, about to read the next piece of its stream."""
    registers = coder.registers
    registers[POSITION] = 0
    if registers[RANGE] == 0:
        registers[:WRITING] = int.from_bytes(data[:WINDOW]), 0xFFFFFFFF, WINDOW
    return coder._replace(data=np.frombuffer(data, np.uint8).copy())


@inline
def code_bit(coder: Coder, logit: int, bit: int) -> tuple[int, int]:
    """Code a bit whose log-odds of being 1 are `logit`. Returns it, and the bit minus its chance, in 65536ths."""
    registers = coder.registers
    value, span, writing = wide(registers[VALUE]), wide(registers[RANGE]), registers[WRITING]
    likely = wide(logit > 0)
    chance = wide(UNLIKELY[at(min(abs(logit), MAX_LOGIT) >> 2)])
    bound = (span >> 16) * chance
    if (bit != likely) if writing else (value < bound):
        span, bit, error = bound, 1 - likely, CERTAIN - chance
    else:
        span, bit, error = span - bound, likely, chance
        value += bound if writing else -bound
    _move_on(coder, value, span)
    return bit, error if bit else -error


@inline
def peek(coder: Coder, bits: int) -> int:
    """In which of `2 ** bits` equal slots a reader's value lies."""
    registers = coder.registers
    return min(wide(np.uint32(registers[VALUE]) // np.uint32(registers[RANGE] >> bits)), (1 << bits) - 1)


@inline
def code_slots(coder: Coder, bits: int, first: int, count: int) -> None:
    """Narrow the range to `count` of `2 ** bits` equal slots. `bits` is at most 16."""
    registers = coder.registers
    slot = registers[RANGE] >> bits
    _move_on(coder, registers[VALUE] + (first * slot if registers[WRITING] else -first * slot), count * slot)


@inline
def _move_on(coder: Coder, value: int, span: int) -> None:
    """Take up a narrowed range, and widen it again a byte at a time."""
    registers, data = coder.registers, coder.data
    writing = registers[WRITING]
    if value >> 32 and writing:
        value &= 0xFFFFFFFF
        _carry(data, min(registers[POSITION], data.size))
    while span < 1 << 24:
        position = registers[POSITION]
        registers[POSITION] = position + 1
        span, value = span << 8, value << 8
        if position < data.size:  # the caller sees an overrun in POSITION
            if writing:
                data[at(position)] = value >> 32
            else:
                value |= wide(data[at(position)])
        value &= 0xFFFFFFFF
    registers[VALUE], registers[RANGE] = value, span


@inline
def _carry(data: np.ndarray, end: int) -> None:
    for position in range(end - 1, -1, -1):
        data[at(position)] = wide(data[at(position)]) + 1 & 255
        if data[at(position)]:
            break


@inline
def weight(memory: np.ndarray, slot: int) -> int:
    return wide(memory[at(slot)]) >> WEIGHT_SHIFT


@inline
def learn(memory: np.ndarray, slot: int, error: int) -> None:
    old = wide(memory[at(slot)])
    count = old & MAX_COUNT
    memory[at(slot)] = (
        old
        + (((error * wide(RATES[at(count)]) + 8192) >> 14) << COUNT_BITS)
        + min(abs(error) + 4096 >> 13, MAX_COUNT - count)
    )


@inline
def code_flag(coder: Coder, first: int, second: int, bit: int) -> int:
    """Code a bit by the sum of two weights."""
    memory = coder.memory
    bit, error = code_bit(coder, weight(memory, first) + weight(memory, second), bit)
    learn(memory, first, error)
    learn(memory, second, error)
    return bit
