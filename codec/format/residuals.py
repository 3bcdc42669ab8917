"""Coding a sample as its distance from a guess: one of 16 tokens, by learnt chances, and then plain bits."""

from typing import NamedTuple

import numpy as np

from codec.format.integers import at, bit_length, wide
from codec.format.lanes import load, store, total
from codec.format.rangecoder import WRITING, Coder, code_slots, peek, starts
from imgclust.jit import inline

TOKENS = 16
WHOLE, REPEAT = 14, 15  # the tokens for the sample itself in plain bits, and for a neighbour's sample again
FIRSTS = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 40, 72, 0])  # of each token's distances
BITS = np.array([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 0, 0])
TOKEN_OF = np.searchsorted(FIRSTS[:REPEAT], np.arange(FIRSTS[WHOLE] + 1), side="right") - 1
LANES = np.arange(TOKENS, dtype=np.int32)
ALL = 65536 - TOKENS << 7  # a table holds the chance of all lower tokens, as a share of this
MAX_USES = 511

LEVELS = 64  # of the scale, four to a doubling
FINE_LEVELS = 20  # below this, distances are coded whole
_, BY_FLATNESS, TABLES = starts(LEVELS * 4, LEVELS // 2 * 8 * 7)  # those by the guess's fraction come first
CHANCES, USES, RESIDUAL_MEMORY = starts(TABLES * TOKENS, TABLES)


class Guess(NamedTuple):
    mean: int  # in 16ths
    scale: int  # the likely miss, in 16ths; 1 to 65535
    flat: int  # a bit for each of three pairs of neighbours that are equal
    repeat: int  # the sample that a flat area would go on with


def start_chances(memory: np.ndarray) -> None:
    memory[CHANCES:USES] = np.tile(ALL // TOKENS * LANES, TABLES)


@inline
def quarter_bits(value: int) -> int:
    """About four times the logarithm of a positive number."""
    length = bit_length(value)
    return 4 * length + (value << 3 >> length & 3) - 4


@inline
def code_sample(coder: Coder, guess: Guess, top: int, sample: int) -> int:
    """Code a sample from 0 to `top`."""
    mean, scale, flat, repeat = guess
    nearest = mean + 8 >> 4
    sign = -1 if mean < 16 * nearest else 1  # odd distances lie on the side that the mean leans to
    level, shift = quarter_bits(scale), max(bit_length(scale) - 5, 0)
    if level < FINE_LEVELS:
        fraction, place = min(abs(mean - 16 * nearest) >> 1, 3), min(max(sign * (repeat - nearest), -3), 3) + 3
    else:
        fraction, place = 0, 1 if repeat == nearest else 2 * (repeat == 0 or repeat == top)

    token = distance = 0
    if coder.registers[WRITING]:
        step = sign * (sample - nearest)
        distance = 2 * step - 1 if step > 0 else -2 * step
        token = TOKEN_OF[at(min(distance >> shift, FIRSTS[WHOLE]))]
        telling = flat & flat - 1 or (flat and (sample == 0 or sample == top))  # else the repeat is mere chance
        if sample == repeat and telling and (shift or token >= 8):
            token = REPEAT
    token = _code_token(coder, 4 * level + fraction, BY_FLATNESS + ((level >> 1) * 8 + flat) * 7 + place, token)

    bits = bit_length(top) if token == WHOLE else (shift + BITS[at(token)]) * (token != REPEAT)
    first = 0 if token == WHOLE else FIRSTS[at(token)] << shift
    rest = 0
    if bits:
        rest = (sample if token == WHOLE else distance - first) if coder.registers[WRITING] else peek(coder, bits)
        code_slots(coder, bits, rest, wide(1))
    distance = first + rest
    sample = nearest + sign * (distance + 1 >> 1) * (2 * (distance & 1) - 1)
    return min(max(repeat if token == REPEAT else rest if token == WHOLE else sample, 0), top)


@inline
def _code_token(coder: Coder, first: int, second: int, token: int) -> int:
    """Code a token by the mean of two tables of chances."""
    memory, lanes = coder.memory, load(LANES, 0, TOKENS)
    one, two = CHANCES + first * TOKENS, CHANCES + second * TOKENS
    if not coder.registers[WRITING]:
        floors = (load(memory, one, TOKENS) + load(memory, two, TOKENS) >> 8) + lanes
        token = -total(floors - (peek(coder, wide(16)) + 1) >> 31) - 1
    low = (memory[at(one + token)] + memory[at(two + token)] >> 8) + token
    high = (memory[at(one + token + 1)] + memory[at(two + token + 1)] >> 8) + token + 1
    code_slots(coder, wide(16), low, (high if token < TOKENS - 1 else 65536) - low)

    target = (lanes - (token + 1) >> 31 ^ -1) & ALL
    for table in (first, second):
        uses, chances = memory[at(USES + table)], load(memory, CHANCES + table * TOKENS, TOKENS)
        store(memory, CHANCES + table * TOKENS, chances + (target - chances >> min(bit_length(uses + 2), 9)))
        memory[at(USES + table)] = min(uses + 1, MAX_USES)
    return token
