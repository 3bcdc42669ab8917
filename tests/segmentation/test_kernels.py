"""The steps of `segment`, each against a slow and obvious version."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from imgclust.segmentation import atoms, features, graph, necks, statistics
from imgclust.segmentation.evidence import TERMS, gather_terms, make_setting, profile_regions
from imgclust.segmentation.network import evaluate
from imgclust.segmentation.rule import base_and_bounds, fitted_rule
from imgclust.segmentation.seams import join_parts, make_part
from imgclust.segmentation.tiled.blocks import BLOCK_PIXELS, make_grid
from tests.segmentation.scenes import discs, same_partition

SHAPES = [(30, 40, 1), (25, 20, 3), (9, 10, 12, 1)]  # channels last


def prepare(image, valid=None, grid=None):
    """The fields of an image's blocks, their grid, and the image's statistics."""
    valid = np.ones(image.shape[:-1], bool) if valid is None else valid
    grid = grid or make_grid(valid.shape)
    found = statistics.summarise([statistics.sample_block(image, valid, grid)], rgb=False)
    windows = [(grid.window(box), box) for box in grid.boxes()]
    return [features.make_field(image[wide], valid[wide], box, grid, found) for wide, box in windows], grid, found


def noisy(shape):
    random = np.random.default_rng(0)
    return random.normal(size=shape) + 10 * (random.random(shape[-2:]) > 0.7), random.random(shape[:-1]) > 0.1


def faces(field):
    return [
        (i, i + stride) for stride in field.layout.strides for i in np.flatnonzero(field.own) if field.own[i + stride]
    ]


@pytest.mark.parametrize("shape", [(1, 10**6), (5000, 5000), (289, 10), (3, 900, 900), (256, 256, 256)])
def test_blocks_are_bounded_and_cover_the_image(shape):
    grid = make_grid(shape)
    sizes = [np.prod([span.stop - span.start for span in box]) for box in grid.boxes()]
    assert sum(sizes) == np.prod(shape)
    assert max(sizes) < 1.05 * BLOCK_PIXELS[len(shape)]


def test_noise_is_measured_beside_flat_padding():
    image = np.pad(np.random.default_rng(0).normal(100, 5, (100, 100)), 150)[..., None]
    found = prepare(image)[2]
    assert abs(1 / (found.gain[0] * found.mixing[0, 0])) == pytest.approx(5, rel=0.15)


def test_class_starts_are_otsus_best():
    counts = np.random.default_rng(0).random(statistics.BINS) ** 8
    bins = np.arange(statistics.BINS)

    def error(cuts):
        parts = zip(np.split(bins, cuts), np.split(counts, cuts), strict=True)
        return sum(weights @ (values - np.average(values, weights=weights)) ** 2 for values, weights in parts)

    starts = statistics._class_starts(counts)
    assert (starts[1, starts[2, -1]], starts[2, -1]) == min(itertools.combinations(bins[1:], 2), key=error)


def test_blurs_and_gradient_match_scipy_away_from_the_rim():
    (field,), _, _ = prepare(noisy((50, 60, 1))[0])
    raw, soft, softer, gradient, level = (field.layout.crop(plane)[0] for plane in field.planes)
    for reach, plane in ((1, None), (2, soft), (4, softer)):
        taps = np.zeros(2 * reach + 1)
        taps[::reach] = 0.25, 0.5, 0.25
        raw = ndimage.convolve1d(ndimage.convolve1d(raw, taps, 0), taps, 1)
        assert plane is None or np.allclose(raw[8:-8, 8:-8], plane[8:-8, 8:-8], atol=1e-4)
    assert np.allclose(np.hypot(*np.gradient(level))[1:-1, 1:-1], gradient[1:-1, 1:-1], atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_atoms_follow_the_veri_rule(shape):
    (field,), _, _ = prepare(*noisy(shape))
    a, b = np.array(faces(field)).T
    colours = field.planes[features.LEVEL :].T / atoms.COLOUR_UNIT
    distance = np.sqrt(1 + ((colours[a] - colours[b]) ** 2).sum(1))
    nearest = np.full(field.own.size, atoms.REACH)
    np.minimum.at(nearest, np.r_[a, b], np.r_[distance, distance])
    linked = distance <= 2 * np.minimum(nearest[a], nearest[b])
    expected = connected_components(coo_array((np.ones(linked.sum()), (a[linked], b[linked])), (nearest.size,) * 2))[1]
    labels, count = atoms.find_atoms(field, drawn=False)
    assert linked.any()
    assert same_partition(labels[field.own], expected[field.own])
    assert np.array_equal(np.unique(labels), np.arange(-1, count))


def test_a_ward_round_joins_each_atom_to_its_cheapest_neighbour():
    random = np.random.default_rng(0)
    sizes, means = random.integers(1, 9, 60), random.normal(0, 3, (60, 2))
    pairs = np.array([random.choice(60, 2, replace=False) for _ in range(150)], np.uint32)
    costs = np.full((60, 60), np.inf)
    for a, b in pairs:
        costs[a, b] = costs[b, a] = ((means[a] - means[b]) ** 2).sum() * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
    joining = np.flatnonzero(costs.min(1) < 10)
    expected = connected_components(coo_array((np.ones(joining.size), (joining, costs.argmin(1)[joining])), (60, 60)))
    parent = atoms._ward_round(np.c_[sizes, 0 * sizes, means * sizes[:, None]].astype(np.float32), pairs, 10.0)
    assert atoms.number_sets(parent) == expected[0] < 50
    assert same_partition(parent, expected[1])


def labelled(shape):
    (field,), grid, found = prepare(*noisy(shape))
    labels, count = atoms.find_atoms(field, drawn=False)
    return field, labels, atoms.gather_atoms(field, labels, count), make_setting(grid, found)


def by_ends(found):
    return found.borders[np.lexsort(found.ends.T[::-1])]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_graph_holds_sums_over_pixels_and_faces(shape):
    field, labels, count, _ = labelled(shape)
    found = graph.describe(field, labels, count)
    own, colours = field.layout.crop(labels), field.planes[features.LEVEL :].T.astype(float)
    for region, row in enumerate(found.regions):
        places, values = np.argwhere(own == region), colours[labels == region]
        assert row[graph.PIXELS] == len(places)
        assert np.allclose(row[graph.POSITION : graph.PRODUCTS], places.sum(0))
        assert np.allclose(row[graph.PRODUCTS : graph.PRODUCTS + 3], (places**2).sum(0))
        weights = 1 / (1 + field.planes[features.GRADIENT, labels == region] / graph.HALF_WEIGHT_SLOPE)
        assert np.allclose(found.colours[region], np.average(values, 0, weights), atol=1e-4)
        assert np.allclose(row[graph.SQUARES], weights @ (values**2).sum(1))
    expected = {}
    for face in faces(field):
        i, j = sorted(face, key=labels.__getitem__)
        if labels[i] != labels[j]:
            rise = field.planes[features.RAW, j] - field.planes[features.RAW, i]
            sums = np.array([1, np.linalg.norm(colours[i] - colours[j]), rise])
            expected[labels[i], labels[j]] = expected.get((labels[i], labels[j]), 0) + sums
    columns = [graph.LENGTH, graph.STEP, graph.RISE]
    assert np.allclose(by_ends(found)[:, columns], [expected[ends] for ends in sorted(expected)], atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_contracting_equals_describing_the_joined_labels(shape):
    field, labels, count, _ = labelled(shape)
    new = np.random.default_rng(0).permutation(count).astype(np.int32) % 7
    contracted = graph.contract(graph.describe(field, labels, count), new, 7)
    atoms.relabel(labels, new)
    described = graph.describe(field, labels, 7)
    exact = np.r_[: graph.SURROUNDINGS, graph.COLOUR]  # surroundings are looked up once for each run of pixels
    assert np.allclose(contracted.regions[:, exact], described.regions[:, exact], atol=1e-2)
    assert np.allclose(by_ends(contracted), by_ends(described), atol=1e-2)


@pytest.mark.parametrize("shape", SHAPES)
def test_joined_blocks_have_the_borders_of_the_whole(shape):
    image, valid = noisy(shape)
    fields, grid, _ = prepare(image, valid, make_grid(valid.shape)._replace(block=(8,) * valid.ndim))
    whole, parts, total = np.full(valid.shape, -1), [], 0
    for field, box in zip(fields, grid.boxes(), strict=True):
        labels, count = atoms.find_atoms(field, drawn=False)
        parts.append(make_part(field, labels, graph.describe(field, labels, count), grid))
        whole[box] = np.where(valid[box], field.layout.crop(labels) + total, -1)
        total += count
    pairs = np.concatenate(
        [np.c_[np.delete(whole, 0, i).ravel(), np.delete(whole, -1, i).ravel()] for i in range(valid.ndim)]
    )
    ends, lengths = np.unique(np.sort(pairs[(pairs.min(1) >= 0) & (np.ptp(pairs, 1) > 0)]), axis=0, return_counts=True)
    joined = join_parts(parts, grid)[0]
    assert np.array_equal(np.unique(joined.ends, axis=0), ends)
    assert np.array_equal(by_ends(joined)[:, graph.LENGTH], lengths)


def all_terms(shape):
    field, labels, count, setting = labelled(shape)
    found = graph.describe(field, labels, count)
    return found, gather_terms(found, *profile_regions(found, setting), np.arange(len(found.ends)), setting)


@pytest.mark.parametrize("shape", SHAPES)
def test_terms_are_what_they_are_named(shape):
    found, terms = all_terms(shape)
    sizes = found.regions[:, graph.PIXELS][found.ends]
    means = found.colours[found.ends]
    expected = {
        "small size": sizes.min(1),
        "large size": sizes.max(1),
        "joint size": sizes.prod(1) / sizes.sum(1),
        "difference": np.linalg.norm(means[:, 0] - means[:, 1], axis=1) + 0.1,
        "length": found.borders[:, graph.LENGTH],
        "step": found.borders[:, graph.STEP] / found.borders[:, graph.LENGTH] + 0.1,
    }
    assert np.isfinite(terms).all()
    for name, values in expected.items():
        assert np.allclose(terms[TERMS.index(name)], np.log(values), atol=0.006)


def test_the_network_is_matrix_products_and_its_say_is_bounded():
    terms, rule = all_terms(SHAPES[0])[1], fitted_rule()
    values = terms
    for layer in rule.correction:
        outputs = layer[:, :-1] @ values + layer[:, -1:]
        values = np.maximum(outputs, 0)
    assert np.allclose(evaluate(rule.correction, terms), outputs, atol=1e-3)
    base, low, high = base_and_bounds(terms)
    assert np.allclose(rule.costs(terms), base + np.clip(outputs[0], low, high), atol=1e-3)


def test_erosion_is_the_exact_distance_transform():
    inside = np.pad(np.random.default_rng(0).random((40, 50)) > 0.01, 1)
    squares = (inside * necks.MAX_DEPTH**2).astype(np.int16).ravel()
    necks._erode(squares, 52, 2.0)
    necks._erode(squares, 1, 1.0)
    assert np.allclose(squares, ndimage.distance_transform_edt(inside, (2, 1)).ravel() ** 2)


def test_a_dumbbell_is_cut_at_its_neck_and_a_disc_is_not():
    truth = discs((150, 150), [(40, 40), (50, 58), (110, 100)], 12)
    (field,), _, _ = prepare((truth > 0)[..., None])
    labels, count = atoms.find_atoms(field, drawn=True)
    necks.cut_necks(field, labels, graph.describe(field, labels, count))
    cut = label(field.layout.crop(labels)[0] * (truth > 0))
    assert np.mean(cut == truth) > 0.998
    assert cut.max() == 3
