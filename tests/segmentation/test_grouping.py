"""The grouping kernels against slow, obvious versions."""

import itertools
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from imgclust.segmentation.colour.field import (
    BRIGHTER,
    COLUMNS,
    CORNER,
    DARKER,
    FRONT,
    REACHES,
    SAME,
    Layout,
    make_field,
)
from imgclust.segmentation.grouping import atoms, enlarge, graph, merge, rule, terms
from imgclust.segmentation.tiled.blocks import whole
from imgclust.segmentation.tiled.windows import LEFT_OUT, OUTSIDE, USED
from tests.segmentation.scenes import same_partition

SHAPES = [(40,), (13, 17), (6, 7, 8)]


def random_field(shape, seed=0):
    random = np.random.default_rng(seed)
    layout = Layout(whole(shape), (1.0,) * len(shape))
    rows = (255 - random.exponential(8, (np.prod(layout.shape), COLUMNS)).clip(0, 255)).astype(np.uint8)
    rows[random.random(len(rows)) < 0.1, FRONT] = 20
    rows[:, [DARKER, BRIGHTER]] = random.exponential(45, (len(rows), 2)).clip(0, 255)
    if len(shape) < 3:
        rows[:, CORNER:] = 0
    states = (random.random(shape) < 0.1) * np.uint8(LEFT_OUT)
    return make_field(rows, random.normal(size=(4, *shape)).astype(np.float32), states, layout)


def faces(field):
    """Each axis, with a pixel and the next, where both are in use."""
    used = np.flatnonzero(field.states == USED)
    return [(axis, i, i + step) for axis, step in enumerate(field.strides) for i in used if i + step in used]


def material_of(row):
    if row[FRONT] < 128:
        return "background"
    return "main" if row[[DARKER, BRIGHTER]].max() < 128 else ("darker", "brighter")[row[[DARKER, BRIGHTER]].argmax()]


@pytest.mark.parametrize("shape", SHAPES)
def test_atoms_are_the_sets_that_veri_links(shape):
    field = random_field(shape)
    rows, ridge = field.rows.astype(int), defaultdict(int)
    for axis, step in enumerate(field.strides):
        for i in np.flatnonzero(field.states == USED):
            for pixel in (i, i + step):
                ridge[pixel] += 510 - rows[i, SAME + REACHES * axis] - rows[i, SAME + REACHES * axis + 1]
    distance, around = {}, defaultdict(list)
    for axis, i, j in faces(field):
        if material_of(rows[i]) == material_of(rows[j]):
            apart = max(255 - rows[i, SAME + REACHES * axis], abs(rows[i, FRONT] - rows[j, FRONT]))
            near = (ridge[i] + ridge[j]) // (2 * len(shape))
            step = min(abs(field.inputs[0, i] - field.inputs[0, j]), np.float32(atoms.STEEPEST))
            distance[i, j] = atoms.PLACE + 8 * apart + near + int(np.float32(near * atoms.PULL) * step)
            if i // field.strides[axis] % (shape[axis] + 4) == atoms.WIDEST:
                distance[i, j] = max(distance[i, j], atoms.REACH + 1)
            around[i].append((distance[i, j], axis, 0, j))
            around[j].append((distance[i, j], axis, 1, i))
    links = [(i, min(each)[-1]) for i, each in around.items()]
    nearest = {i: min(each)[0] for i, each in around.items()}
    links += [(i, j) for (i, j), d in distance.items() if d <= min(2 * nearest[i], 2 * nearest[j], atoms.REACH)]
    expected = connected_components(coo_array((np.ones(len(links)), np.transpose(links)), (len(rows),) * 2), False)[1]
    found, count = atoms.find_atoms(field, drawn=False)
    used = field.states == USED
    assert same_partition(found[used], expected[used])
    assert 3 < count == found.max() + 1 <= atoms.find_atoms(field, drawn=False, finest=True)[1]
    assert (found[~used] == atoms.NONE).all()


def random_graph(shape, count=30):
    field = random_field(shape)
    labels = np.random.default_rng(1).integers(count, size=len(field.rows), dtype=np.int32)
    labels[field.states != USED] = atoms.NONE
    labels = np.unique(labels, return_inverse=True)[1].astype(np.int32) - 1
    return field, labels, graph.describe(field, labels, labels.max() + 1)


def by_pair(described):
    return dict(zip(map(tuple, described.ends.tolist()), described.borders, strict=True))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_graph_holds_the_sums_of_its_pixels(shape):
    field, labels, described = random_graph(shape)
    for region, sums in enumerate(described.regions):
        own = np.flatnonzero(labels == region)
        frame = sum((field.states[own + sign * step] == OUTSIDE).sum() for step in field.strides for sign in (1, -1))
        expected = [len(own), *field.rows[own, :SAME].sum(0), *field.inputs[:, own].sum(1)]
        assert sums[: graph.SQUARES] == pytest.approx(expected, abs=1e-4)
        assert sums[[graph.SQUARES, graph.FRAME]] == pytest.approx([(field.inputs[0, own] ** 2).sum(), frame], 1e-4)
    borders = defaultdict(float)
    for axis, i, j in faces(field):
        step = np.abs(field.inputs[:, [2 * i - j, i, j, 2 * j - i]] @ [-1, -1, 1, 1])
        step = np.rint(step * graph.STEP_UNIT).sum() / graph.STEP_UNIT
        change = np.abs(field.rows[i, :SAME].astype(int) - field.rows[j, :SAME]).sum()
        if labels[i] != labels[j]:
            same = field.rows[i, SAME + REACHES * axis :][:REACHES]
            borders[tuple(sorted(labels[[i, j]]))] += np.array([1, *same, step, change])
    found = by_pair(described)
    assert found.keys() == borders.keys()
    assert all(found[pair] == pytest.approx(sums, 1e-4) for pair, sums in borders.items())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("overwrite", [False, True])
def test_merging_a_graph_gives_that_of_the_merged_pixels(shape, overwrite):
    field, labels, described = random_graph(shape)
    owner = np.arange(len(described.regions), dtype=np.int32) % 5
    merged = graph.contract(described, owner, 5, overwrite)
    expected = graph.describe(field, np.append(owner, np.int32(atoms.NONE))[labels], 5)
    assert merged.regions == pytest.approx(expected.regions)
    assert by_pair(merged).keys() == by_pair(expected).keys()
    assert all(sums == pytest.approx(by_pair(expected)[pair], 1e-4) for pair, sums in by_pair(merged).items())


def odds(chance):
    return np.log2((chance + 2) / (257 - chance))


def terms_of_side(described, region):
    regions, ends, borders = described
    pixels, means, own = regions[region, 0], regions[region] / regions[region, 0], (ends == region).any(1)
    faces, near, middle, _, step, change = borders[own].sum(0)
    weakest = (borders[own, graph.MIDDLE] / (borders[own, graph.FACES] + 1)).max()
    beyond = regions[ends[own].sum(1) - region]
    shades = beyond[:, graph.SHADES : graph.TONES].max(1) / beyond[:, 0] / 255
    logs = [means[graph.SQUARES] - means[graph.TONES] ** 2 + 1e-4, means[graph.TEXTURE] + 0.01]
    return [
        *(np.log2(pixels) / 2, np.log2(2 * pixels / faces), odds(means[graph.FRONT]), means[graph.FRONT] / 255),
        *(means[graph.SHADES : graph.TONES].max() / 255, *np.log2(logs), near / faces / 255, odds(middle / faces)),
        *(*np.log2([step / faces + 0.01, change / faces + 2, own.sum() + 1]), odds(weakest)),
        *(np.log2(beyond[:, 0].max() + 1) / 2, np.average(shades, weights=borders[own, graph.FACES])),
    ]


def test_the_rule_sees_logs_of_means_and_the_smaller_side_first():
    described = random_graph((13, 17))[2]
    regions, ends, borders = described
    found = terms.border_terms(regions, terms.side_terms(described, 2), ends, borders, 2)
    for row, pair, sums in zip(found, ends, borders, strict=True):
        pair = sorted(pair, key=lambda region: regions[region, graph.PIXELS])
        faces, (near, middle, far, step, change) = sums[0], sums[1:] / sums[0]
        outlines = np.array([borders[(ends == region).any(1)].sum(0) for region in pair])
        rest = outlines - sums
        gaps = np.subtract(*(regions[pair] / regions[pair, :1]))
        _, front, colour, shades, light, rank, hue, _ = np.split(gaps**2, [1, 2, 6, 8, 9, 10, 12])
        expected = [
            *(odds(near), odds(middle), odds(far), middle / 255, *np.log2([step + 0.01, change + 2, faces])),
            *np.log2(faces / outlines[:, 0] + [0, 0.004]),
            min(np.log2(rest[:, 0].sum() + 4) - np.log2(regions[pair, 0].sum()) / 2, 5),
            *odds((rest[:, graph.NEAR] + 128) / (rest[:, 0] + 1)),
            *np.log2([colour.sum() + 4, *front + 25, shades.sum() + 25, *rank + 1e-4, hue.sum() + 1e-3, *light + 1e-4]),
            gaps[graph.TONES].clip(-0.3, 0.3),
            *(term for region in pair for term in terms_of_side(described, region)),
        ]
        assert row == pytest.approx(expected, abs=0.09)  # its logarithm is in straight pieces


@pytest.mark.parametrize("seed", range(3))
def test_a_round_crosses_the_borders_that_regions_agree_on(seed):
    described = random_graph((30, 30), 200)[2]
    random = np.random.default_rng(seed)
    sizes = described.regions[:, graph.PIXELS] = random.integers(1, 30, len(described.regions))
    costs, ends = random.normal(size=len(described.ends)).astype(np.float32), described.ends
    best = [min(np.flatnonzero((ends == region).any(1)), key=costs.__getitem__) for region in range(len(sizes))]
    expected = {
        border
        for border in np.flatnonzero(costs < -1)
        for a, b in itertools.permutations(ends[border])
        if best[a] == border and (best[b] == border or sizes[b] > merge.MUCH_LARGER * sizes[a])
    }
    assert sorted(merge.choose(described, costs, -1)) == sorted(expected)


def test_going_further_never_changes_the_start_of_the_order():
    described = random_graph((30, 30), 200)[2]
    price, count = partial(rule.scan_costs, rule.fitted_rule(2), 2), len(described.regions)
    full = merge.merge_order(described, price, 0, fewest=1)
    assert (np.diff(full.heights) >= 0).all()
    for limit in np.quantile(full.heights, [0.2, 0.5, 0.9]):
        short = merge.merge_order(described, price, limit)
        assert np.array_equal(short.cut(count, limit)[0], full.cut(count, limit)[0])
    assert [full.cut(count, 0, fewest)[1] for fewest in (1, 7, 150)] == [1, 7, 150]


@pytest.mark.parametrize(("shape", "scale"), [((5, 6), (4, 3)), ((3, 4, 3), (2, 3, 3)), ((3, 4, 3), (1, 4, 4))])
def test_enlarged_pieces_go_by_a_vote_and_stay_whole(shape, scale):
    random = np.random.default_rng(0)
    pieces = label(random.integers(1, 4, shape), connectivity=1).astype(np.int32)
    size = np.multiply(shape, scale) - (np.array(scale) > 2)
    coarse, fine = (random.normal(size=(4, *each)).astype(np.float32) for each in (shape, size))
    labels = enlarge.vote(pieces, coarse, fine, scale, 0)
    for at in np.ndindex(*size):
        votes, place = defaultdict(float), np.clip((at - np.array(scale) // 2) / scale, 0, np.subtract(shape, 1))
        for cell in np.ndindex(shape):
            gap = enlarge.TOLERANCE + sum((fine[plane][at] - coarse[plane][cell]) ** 2 for plane in (0, 2, 3))
            votes[pieces[cell]] += np.maximum(1 - np.abs(place - cell), 0).prod() / gap
        assert labels[at] == max(votes, key=votes.get)
    voted = labels.copy()
    masked = labels * (random.random(labels.shape) < 0.5)
    cells = pieces[np.ix_(*(np.arange(n) // by for n, by in zip(size, scale, strict=True)))]
    enlarge.drop_islands(masked, pieces, scale)
    assert set(masked[masked > 0]) >= set(cells[masked > 0])
    enlarge.drop_islands(labels, pieces, scale)
    assert label(labels, connectivity=1).max() == pieces.max()
    for piece in range(1, pieces.max() + 1):
        patches = ndimage.label(voted == piece)[0]
        centre = tuple(np.minimum(np.argwhere(pieces == piece)[0] * scale + np.array(scale) // 2, size - 1))
        assert (labels[patches == patches[centre]] == piece).all()
