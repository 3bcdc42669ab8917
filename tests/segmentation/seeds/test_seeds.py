import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

import imgclust
from imgclust.segmentation.tiled import blocks
from tests.segmentation.scenes import discs, imaged, same_partition

SHAPE = (128, 160)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def clicks(shape, *places):
    seeds = np.zeros(shape, np.uint8)
    for value, place in enumerate(places, 1):
        seeds[place] = value
    return seeds


@pytest.fixture(scope="module")
def three():
    truth = discs(SHAPE, [(35, 40), (90, 60), (50, 115)], 20)
    return imaged(truth, [0, 20, 26, 32]), truth


def test_a_click_names_its_object_and_the_rest_follow_the_highest_seed(three):
    image, truth = three
    seeds = 7 * clicks(SHAPE, (90, 60))
    labels, automatic = imgclust.segment(image, seeds=seeds), imgclust.segment(image)
    assert labels.dtype == np.int32
    assert iou(labels == 7, truth == 2) > 0.9
    assert np.unique(labels).tolist() == [0, *range(7, 7 + automatic.max())]
    far = ndimage.distance_transform_edt(truth != 2) > 8
    assert same_partition(labels[far], automatic[far])


def test_no_seeds_change_nothing(three):
    assert np.array_equal(imgclust.segment(three[0], seeds=np.zeros(SHAPE, int)), imgclust.segment(three[0]))


def test_a_stroke_joins_an_object_that_came_in_pieces():
    halves = discs(SHAPE, [(64, 65), (64, 95)], 30)
    image, seeds = imaged(halves, [0, 20, 40]), clicks(SHAPE, np.s_[64, 50:110])
    automatic = imgclust.segment(image)
    assert automatic[64, 55] != automatic[64, 105]
    assert iou(imgclust.segment(image, seeds=seeds) == 1, halves > 0) > 0.9


def test_one_value_is_one_label_in_two_places(three):
    image, truth = three
    seeds = clicks(SHAPE, np.s_[[35, 50], [40, 115]])
    assert iou(imgclust.segment(image, seeds=seeds) == 1, np.isin(truth, [1, 3])) > 0.9


@pytest.mark.parametrize("zoom", [1, 5])
def test_two_clicks_split_a_region_at_its_faint_border_and_not_half_way(zoom):
    body = np.pad(np.ones((60, 100), int), 20)
    truth = (body * (1 + (np.arange(140) >= 45))).repeat(zoom, 0).repeat(zoom, 1)
    image = imaged(truth, [0, 40, 44], blur=0.8 * zoom)
    places = (50 * zoom, 32 * zoom), (50 * zoom, 110 * zoom)
    automatic = imgclust.segment(image, n_regions=2)
    assert automatic[places[0]] == automatic[places[1]]
    labels = imgclust.segment(image, n_regions=2, seeds=clicks(truth.shape, *places))
    assert min(iou(labels == value, truth == value) for value in (1, 2)) > 0.85


@pytest.mark.parametrize("fenced", [False, True])
def test_a_click_finds_an_object_that_was_left_in_the_background(fenced):
    truth = discs(SHAPE, [(40, 40), (80, 110)], 18)
    image, seeds = imaged(truth, [0, 60, 3]), clicks(SHAPE, (80, 110))
    if fenced:
        seeds[52, 90:130] = seeds[108, 90:130] = seeds[60:100, 82] = 2
    assert imgclust.segment(image, n_regions=2)[80, 110] == 0
    labels = imgclust.segment(image, n_regions=2, seeds=seeds)
    assert iou(labels == 1, truth == 2) > 0.75
    assert (labels[truth == 0] == 2 * fenced).mean() > 0.95
    assert iou(labels == labels[40, 40], truth == 1) > 0.85


def test_a_click_on_bare_background_does_not_take_it_all(three):
    assert (imgclust.segment(three[0], seeds=clicks(SHAPE, (105, 130))) == 1).mean() < 0.15


@pytest.mark.parametrize("levels", [(10, 30), (10, 10), (4, 30)], ids=["bright", "unseen", "dim cells"])
def test_nuclei_give_cells_with_their_numbers(levels):
    centres, names = [(40, 40), (45, 78), (80, 55), (85, 120)], np.array([0, 12, 3, 700, 41])
    cells, nuclei = discs(SHAPE, centres, 24), discs(SHAPE, centres, 9)
    image = imaged((cells > 0).astype(int) + (nuclei > 0), [0, *levels], noise=0.5)
    labels = imgclust.segment(image, seeds=names[nuclei])
    assert min(iou(labels == names[cell], cells == cell) for cell in range(1, 5)) > 0.8


def test_strokes_on_three_slices_give_a_whole_ball():
    shape, spacing = (24, 64, 64), (2, 1, 1)
    truth = discs(shape, [(24, 24, 22), (24, 44, 46)], 16, spacing)
    seeds = clicks(shape, np.s_[8:17:4, 24, 16:28])
    labels = imgclust.segment(imaged(truth, [0, 8, 14]), spacing=spacing, seeds=seeds)
    assert iou(labels == 1, truth == 1) > 0.8


def test_a_split_does_not_follow_the_seam_between_blocks(monkeypatch):
    monkeypatch.setitem(blocks.BLOCK_PIXELS, 2, 80**2)
    truth = np.pad(np.ones((88, 120), int), 20) * (1 + (np.arange(160) >= 60))
    assert len(blocks.make_grid(SHAPE).boxes()) > 3
    labels = imgclust.segment(imaged(truth, [0, 40, 44]), n_regions=2, seeds=clicks(SHAPE, (40, 35), (90, 120)))
    assert min(iou(labels == value, truth == value) for value in (1, 2)) > 0.85


def test_in_a_drawing_seeds_share_the_shape_that_they_are_in():
    shapes = np.zeros(SHAPE, np.uint8)
    shapes[20:50, 20:140], shapes[80:100, 30:60] = 200, 200
    labels = imgclust.segment(shapes, seeds=clicks(SHAPE, (35, 40), (35, 120)))
    assert (labels[20:50, 20:70] == 1).all() and (labels[20:50, 90:140] == 2).all()
    assert (labels[80:100, 30:60] == 3).all() and not labels[shapes == 0].any()


@pytest.mark.parametrize("seed", range(4))
def test_any_seeds_keep_their_pixels_and_leave_whole_regions(three, seed):
    random = np.random.default_rng(seed)
    seeds = random.integers(1, 2 + 30 * seed, SHAPE) * (random.random(SHAPE) < 0.3 / 8**seed)
    labels = imgclust.segment(three[0], seeds=seeds)
    assert np.array_equal(labels[seeds > 0], seeds[seeds > 0])
    assert set(np.unique(labels[labels <= seeds.max()])) <= {0, *np.unique(seeds)}
    rest = np.where(labels > seeds.max(), labels, 0)
    assert label(rest).max() == len(np.unique(rest)) - 1 == max(labels.max() - seeds.max(), 0)


def test_what_is_left_out_stays_0(three):
    mask = np.indices(SHAPE)[1] < 60
    labels = imgclust.segment(three[0], mask=mask, seeds=clicks(SHAPE, np.s_[90, 50:70], (50, 115)))
    assert not labels[~mask].any() and (labels[90, 50:60] == 1).all() and 2 not in labels
    assert not imgclust.segment(three[0], mask=np.zeros(SHAPE, bool), seeds=clicks(SHAPE, (9, 9))).any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 40), (1, 30, 30), (30, 1, 30)])
def test_tiny_and_thin_images(shape):
    image, seeds = np.random.default_rng(0).normal(size=shape), np.zeros(shape, int)
    seeds.flat[-1], seeds.flat[0] = 4, 2
    labels = imgclust.segment(image, channel_axis=None, seeds=seeds)
    assert np.array_equal(labels[seeds > 0], seeds[seeds > 0])


def test_a_lazy_image_gives_the_same_labels(three):
    array = pytest.importorskip("dask.array")
    seeds = clicks(SHAPE, (90, 60))
    lazy = imgclust.segment(array.from_array(three[0], 64), seeds=array.from_array(seeds, 64))
    assert np.array_equal(lazy, imgclust.segment(three[0], seeds=seeds))


@pytest.mark.parametrize("kind", [bool, np.float32, np.uint64, ">u2"])
def test_the_type_of_the_seeds_does_not_matter(three, kind):
    seeds = clicks(SHAPE, (90, 60))
    assert np.array_equal(imgclust.segment(three[0], seeds=seeds.astype(kind)), imgclust.segment(three[0], seeds=seeds))


@pytest.mark.parametrize("value", [-1, 0.5, np.nan, np.inf, 2**31])
def test_seeds_that_are_no_labels_are_refused(three, value):
    with pytest.raises(ValueError, match="whole numbers"):
        imgclust.segment(three[0], seeds=np.full(SHAPE, value))


def test_seeds_of_another_shape_are_refused(three):
    with pytest.raises(ValueError, match=r"shape \(160, 128\), but the image has \(128, 160\)"):
        imgclust.segment(three[0], seeds=np.zeros(SHAPE[::-1], int))


def test_strokes_on_three_slices_stay_near_them_in_a_tissue_with_no_borders():
    truth = np.pad(np.ones((22, 28, 150), int), 3)
    labels = imgclust.segment(imaged(truth, [0, 12]), seeds=clicks(truth.shape, np.s_[8:21:6, 17, 10:22]))
    assert (labels[8:21, 12:22, 10:22] == 1).mean() > 0.9 and not (labels[..., 70:] == 1).any()
