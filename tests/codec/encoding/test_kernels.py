"""The encoder's kernels beside slow, obvious versions."""

import numpy as np
import pytest
from scipy import ndimage

from codec.encoding.cuts import two_means
from codec.encoding.growth import Goal, Growth, Style
from codec.encoding.region import survey
from codec.encoding.simplify import ONE, SOFT, SURE, SWEEPS, simplify
from tests.codec.pictures import blobs


@pytest.fixture(scope="module")
def grown():
    growth = Growth(blobs(0, (30, 400)), 30, Style(0.0), Goal(colors=5))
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
    growth = Growth(grey.reshape(20, 30, 1), 20, Style(0.0), Goal())
    region = survey(growth.picture, growth.canvas, 1, tuple(growth.tree.colors[1].astype(float)), grey.size, np.inf)
    cut = two_means(growth.picture.samples, growth.canvas, region, 0.0, 3)
    best = min(np.unique(grey)[:-1], key=lambda t: sum(g.var() * g.size for g in (grey[grey <= t], grey[grey > t])))
    assert np.array_equal(grey * cut.normal[0] > cut.offset, grey > best)


def test_simplify_adds_the_neighbours_votes(grown):
    nodes, stride, strength = grown.canvas.nodes, grown.canvas.stride, 0.8
    inside = nodes == nodes[grown.layout.start(0)]
    pixels = np.flatnonzero(inside).astype(np.uint32)
    own = np.random.default_rng(0).integers(-300, 300, nodes.size, np.int32)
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
