"""The format's kernels beside slow, obvious versions. The browser's decoder is the oracle for the format as a whole."""

import numpy as np
import pytest

from codec.format import lanes
from codec.format.canvas import Layout, new_canvas, paint
from codec.format.integers import bit_length
from codec.format.rangecoder import (
    UNLIKELY,
    WRITING,
    code_bit,
    code_slots,
    new_coder,
    peek,
    with_input,
    with_room,
    written,
)
from imgclust.jit import kernel


@kernel
def use_lanes(values, table, plane, offsets, out):
    a, b = lanes.load(values, 0, 8), lanes.load(values, 8, 8)
    lanes.store(out, 0, (a * b + a - b ^ a & b | 5) << 3 >> 2)
    lanes.store(out, 8, lanes.clip(a, -(10**9), 10**8))
    lanes.store(out, 16, lanes.gather(table, plane, 4, offsets, 1, 8) + lanes.gather(None, plane, 4, offsets, 0, 8))
    return lanes.total(a), lanes.leading_zero_lanes(a ^ b), bit_length(abs(np.int64(values[0])))


@pytest.mark.parametrize("same", [0, 3, 8])
def test_lanes_are_numpy_int32(same):
    rng = np.random.default_rng(same)
    values, table = rng.integers(-(2**31), 2**31, (2, 16), np.int32)
    values[8 : 8 + same] = values[:same]
    plane, offsets = rng.integers(16, size=9, dtype=np.int32), rng.integers(-4, 5, 9, np.int32)
    (a, b), out = values.reshape(2, 8), np.empty(24, np.int32)
    expected = a.sum(dtype=np.int32), same, int(a[0]).bit_length()
    assert use_lanes(values, table, plane, offsets, out) == expected
    rows = [(a * b + a - b ^ a & b | 5) << 3 >> 2, a.clip(-(10**9), 10**8), table[plane[4 + offsets[1:]]]]
    rows[2] += plane[4 + offsets[:8]]
    assert np.array_equal(out, np.ravel(rows))


@kernel
def code_bits(coder, logits, bits):
    for index in range(bits.size):
        bits[index] = code_bit(coder, logits[index], bits[index])[0]


def test_range_coder_returns_the_bits_and_costs_their_entropy():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1500, 100_000).astype(np.int64)
    chances = 1 / (1 + 2 ** (-logits / 256))
    bits = (rng.random(logits.size) < chances).astype(np.int64)
    writer = with_room(new_coder(np.zeros(0, np.int32), writing=True), bits.size)
    code_bits(writer, logits, bits.copy())
    read = np.zeros_like(bits)
    code_bits(with_input(new_coder(np.zeros(0, np.int32), writing=False), written(writer)), logits, read)
    assert np.array_equal(read, bits)
    assert 8 * len(written(writer)) == pytest.approx(-np.log2(np.where(bits, chances, 1 - chances)).sum(), rel=0.005)
    assert UNLIKELY.min() == 1 and UNLIKELY.max() == 32768


@pytest.mark.parametrize("row", [(), (3,), (4,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize("shape", [(7, 5), (3, 4, 5)])
def test_paint_is_a_table_lookup(shape, row, dtype):
    rng, layout = np.random.default_rng(0), Layout.of_band(shape)
    labels, table = rng.integers(9, size=shape), rng.integers(100, size=(9, *row)).astype(dtype)
    nodes, out = new_canvas(layout).nodes, np.empty(shape + row, dtype)
    layout.view(nodes)[:] = labels
    paint(layout, nodes, table, out)
    assert np.array_equal(out, table[labels])


@kernel
def code_numbers(coder, bits, numbers):
    for index in range(numbers.size):
        if not coder.registers[WRITING]:
            numbers[index] = peek(coder, bits[index])
        code_slots(coder, bits[index], numbers[index], 1)


def test_plain_bits_come_back_and_cost_their_count():
    rng = np.random.default_rng(0)
    bits = rng.integers(1, 17, 20_000)
    numbers, read = rng.integers(1 << bits), np.zeros_like(bits)
    writer = with_room(new_coder(np.zeros(0, np.int32), writing=True), 3 * bits.size)
    code_numbers(writer, bits, numbers)
    code_numbers(with_input(new_coder(np.zeros(0, np.int32), writing=False), written(writer)), bits, read)
    assert np.array_equal(read, numbers) and 8 * len(written(writer)) == pytest.approx(bits.sum(), rel=0.001)
