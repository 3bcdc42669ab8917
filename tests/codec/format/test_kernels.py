"""The codec's kernels beside slow, obvious versions. The browser's decoder is the oracle for the format as a whole."""

import numpy as np
import pytest
from scipy import ndimage

from codec.encoding.cuts import two_means
from codec.encoding.growth import Goal, Growth, Style
from codec.encoding.region import survey
from codec.encoding.simplify import ONE, SOFT, SURE, SWEEPS, simplify
from codec.format import lanes
from codec.format.canvas import Layout, new_canvas, paint
from codec.format.integers import bit_length
from codec.format.rangecoder import UNLIKELY, code_bit, new_coder, with_input, with_room, written
from imgclust._jit import kernel
from tests.codec.pictures import blobs


@kernel
def use_lanes(values, table, plane, offsets, out):
    a, b = lanes.load(values, 0), lanes.load(values, 8)
    lanes.store(out, 0, (a * b + a - b ^ a | 5) << 3 >> 2)
    lanes.store(out, 8, lanes.clamp(a, 10**9))
    lanes.store(out, 16, lanes.gather(table, plane, 4, offsets, 1))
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
    rows = [(a * b + a - b ^ a | 5) << 3 >> 2, a.clip(-(10**9), 10**9), table[plane[4 + offsets[1:]]]]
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
def test_paint_is_a_table_lookup(row, dtype):
    rng, layout = np.random.default_rng(0), Layout(7, 5, 3)
    labels, table = rng.integers(9, size=(7, 5)), rng.integers(100, size=(9, *row)).astype(dtype)
    nodes = new_canvas(layout).nodes
    for band, rows in enumerate(layout.bands):
        layout.view(nodes, band)[:] = labels[rows]
    assert np.array_equal(paint(layout, nodes, table), table[labels])


@pytest.fixture(scope="module")
def grown():
    growth = Growth(blobs(0, (30, 400)), Style(0.0), Goal(colors=5))
    growth.grow()
    return growth


def test_survey_lists_a_nodes_pixels(grown):
    for node in np.unique(grown.canvas.nodes)[1:]:
        color = grown.tree.colors[node].astype(float)
        region = survey(grown.picture, grown.canvas, int(node), tuple(color), 12000, np.inf)
        pixels = np.flatnonzero(grown.canvas.nodes == node)
        stretches = [start + np.arange(length) for start, length in zip(region.starts, region.lengths, strict=True)]
        errors = ((grown.picture.samples[pixels] - color) ** 2).sum(1)
        assert np.array_equal(np.concatenate(stretches), pixels)
        assert all(np.ptp(grown.picture.words[stretch]) == 0 for stretch in stretches)
        assert (region.size, region.error) == (len(pixels), errors.sum())
        assert region.farthest == tuple(grown.picture.samples[pixels[errors.argmax()]])


def test_two_means_finds_the_best_threshold_of_grey_levels():
    rng = np.random.default_rng(0)
    grey = np.concatenate([rng.normal(60, 9, 570), rng.normal(200, 9, 30)]).astype(np.uint8)
    growth = Growth(grey.reshape(20, 30, 1), Style(0.0), Goal())
    region = survey(growth.picture, growth.canvas, 1, tuple(growth.tree.colors[1].astype(float)), grey.size, np.inf)
    cut = two_means(growth.picture.samples, growth.canvas, region, 0.0, 3)
    best = min(np.unique(grey)[:-1], key=lambda t: sum(g.var() * g.size for g in (grey[grey <= t], grey[grey > t])))
    assert np.array_equal(grey * cut.normal[0] > cut.offset, grey > best)


def test_simplify_adds_the_neighbours_votes(grown):
    nodes, stride, strength = grown.canvas.nodes, grown.canvas.stride, 0.8
    inside = nodes == nodes[grown.layout.start(0)]
    pixels = np.flatnonzero(inside).astype(np.uint32)
    own = np.random.default_rng(0).integers(-300, 300, nodes.size, np.int16)
    expected, waiting = own.astype(int), pixels.tolist()
    around = (np.arange(-1, 2)[:, None] * stride + np.arange(-1, 2)).ravel()
    weights = ndimage.generate_binary_structure(2, 1).ravel() + 1
    weights[4] = 0
    for _ in range(SWEEPS):
        for pixel in waiting:
            votes = (expected[pixel + around].clip(-SOFT, SOFT) * inside[pixel + around]) @ weights
            expected[pixel] = own[pixel] + (votes * int(strength * ONE * 256 / (12 * SOFT)) + 128) // 256
        waiting = [pixel for pixel in waiting if abs(expected[pixel]) < SURE * strength * ONE]
    simplify(own, grown.canvas, pixels, strength)
    assert np.array_equal(own, expected)
