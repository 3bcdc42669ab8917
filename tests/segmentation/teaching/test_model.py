import dask.array
import numpy as np
import pytest

import imgclust
from imgclust.scan import Scan
from imgclust.segmentation.colour import network
from imgclust.segmentation.teaching import lessons, planes, teacher
from tests.segmentation.teaching.wells import dice, strokes, well

IMAGE, CLASSES, _ = well()
MARKS = strokes(CLASSES)
GOOD = 0.85


@pytest.mark.parametrize("kinds", [(2, 3), (2,), (3,)])
@pytest.mark.parametrize("gain, offset", [(1, 0), (0.3, 0), (4, 0), (1, 500), (1 / 65535, 0)])
def test_classes_mean_the_same_in_every_well_and_exposure(model, kinds, gain, offset):
    image, classes, _ = well(kinds, seed=1)
    assert dice(model.classify(image * gain + offset), classes) > GOOD


@pytest.mark.parametrize("gain", [1, 0.3, 4])
def test_an_empty_well_stays_empty(model, gain):
    image = well((), seed=2)[0] * gain
    assert (model.classify(image) == 1).all()
    assert not imgclust.segment(image, model=model).any()


def test_a_blank_image_is_background(model):
    assert (model.classify(np.zeros((40, 50))) == 1).all()


@pytest.mark.parametrize("negative", [False, True])
def test_a_nearly_full_well_and_a_sparse_one_teach_each_other(negative):
    wells = [well((3,), seed=3), well((3,), pitch=15, seed=4), well((), seed=5)]
    sparse, full, empty = (
        (2000 - a[8:110, 8:140] if negative else a[8:110, 8:140], b[8:110, 8:140]) for a, b, _ in wells
    )
    from_sparse, from_full = imgclust.learn(sparse[0], strokes(sparse[1], (7, 22, 37))), imgclust.learn(*full)
    assert (full[1] > 1).mean() > 0.85
    assert dice(from_sparse.classify(full[0]), full[1]) > GOOD
    assert dice(from_full.classify(sparse[0]), sparse[1]) > GOOD
    assert (from_full.classify(empty[0]) == 1).all()


def test_touching_cells_come_apart_within_their_classes(model):
    image, _, cells = well((3, 3, 2), pitch=17, seed=6)
    labels, classes = imgclust.segment(image, model=model), model.classify(image)
    assert labels.dtype == classes.dtype == np.int32
    np.testing.assert_array_equal(labels == 0, classes == 1)
    assert np.unique(np.stack([labels.ravel(), classes.ravel()]), axis=1).shape[1] == labels.max() + 1
    mains = {np.bincount(labels[cells == cell]).argmax() for cell in range(1, cells.max() + 1)}
    assert len(mains - {0}) >= 0.8 * cells.max()  # by class alone they would be a few clumps


def test_classes_keep_their_values_and_need_no_background():
    values = np.array([0, 7, 70000, 5])
    model = imgclust.learn(IMAGE, values[MARKS].astype(float))
    assert model.classes == (5, 7, 70000)
    assert (model.classify(IMAGE) == values[CLASSES]).mean() > 0.95
    assert imgclust.segment(IMAGE, model=model).all()


def test_each_image_may_show_other_classes():
    wells = [well(kinds, seed=7) for kinds in [(), (2,), (3,)]]
    model = imgclust.learn([each[0] for each in wells], [strokes(each[1]) for each in wells])
    assert dice(model.classify(IMAGE), CLASSES) > 0.8


def test_a_whole_labelling_gives_close_borders():
    image, classes, _ = well(seed=8)
    assert dice(imgclust.learn(IMAGE, CLASSES).classify(image), classes) > 0.95


def test_pixels_left_out_have_no_class_and_a_mask_changes_no_other(model):
    image = IMAGE.astype(float)
    image[:, :20] = np.nan
    classes = model.classify(image)
    np.testing.assert_array_equal(classes == 0, np.isnan(image))
    mask = np.indices(image.shape)[0] < 75
    np.testing.assert_array_equal(imgclust.segment(image, model=model, mask=mask) > 0, mask & (classes > 1))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (2, 9, 1)])
def test_tiny_images(model, shape):
    image = np.random.default_rng(0).normal(200, 12, shape)
    assert imgclust.segment(image, model=model, channel_axis=None).shape == shape


def test_blocks_and_dask_give_what_one_plane_does(model, monkeypatch):
    image = well(shape=(200, 330), seed=9)[0]
    at_once = model.classify(image)
    monkeypatch.setattr(planes, "LONGEST_SIDE", 128)
    lazy = dask.array.from_array(image, (70, 90))
    assert (model.classify(image) == at_once).mean() > 0.995
    np.testing.assert_array_equal(model.classify(lazy).compute(), model.classify(image))
    np.testing.assert_array_equal(imgclust.segment(lazy, model=model).compute(), imgclust.segment(image, model=model))


def test_of_a_large_image_only_the_marked_parts_are_kept(monkeypatch):
    monkeypatch.setattr(planes, "LONGEST_SIDE", 128)
    monkeypatch.setattr(lessons, "CELL", 64)
    image, classes, _ = well(shape=(330, 128))
    model = imgclust.learn(dask.array.from_array(image, 100), dask.array.from_array(strokes(classes, [255]), 77))
    assert [sheet.values.shape for sheet in model.lessons.sheets] == [(192, 128, 1)] * 2
    assert dice(model.classify(image), classes) > GOOD


def test_a_volume_is_taught_from_one_slice(monkeypatch):
    monkeypatch.setattr(planes, "MOST_SLICES", 16)
    volume, classes, cells = well(shape=(28, 64, 64))
    marks = strokes(classes) * (np.arange(28) == 15)[:, None, None]
    model = imgclust.learn(volume, marks)
    labels = imgclust.segment(volume, model=model)
    assert dice(model.classify(volume), classes) > 0.7
    assert len({np.bincount(labels[cells == cell]).argmax() for cell in range(1, 5)} - {0}) == 4


def test_thick_slices_are_found_on_any_axis(model):
    stack = np.stack([well(kinds, seed=10)[0] for kinds in [(2,), (), (3,)]])
    found = model.classify(stack, spacing=(9, 1, 1), channel_axis=None)
    assert (found[1] == 1).all() and (found[0] == 2).any() and (found[2] == 3).any()
    turned = model.classify(np.moveaxis(stack, 0, 2), spacing=(1, 1, 9), channel_axis=None)
    assert (np.moveaxis(turned, 2, 0) == found).mean() > 0.995


def test_finer_pixels_are_reduced_to_the_models():
    model = imgclust.learn(Scan(IMAGE, "YX", (1.0, 1.0), "um"), MARKS)
    finer = Scan(np.kron(IMAGE, np.ones((3, 3))), "YX", (333.3, 333.3), "nm")
    assert model.rule.setting.reading(finer).planes.scale == (3 * model.rule.setting.zoom,) * 2
    assert dice(model.classify(finer), np.kron(CLASSES, np.ones((3, 3)))) > GOOD


def test_channels_go_by_name_and_any_of_many_may_hold_the_class():
    random = np.random.default_rng(0)
    planes = [well((3,), seed=seed)[0] for seed in range(4)] + [random.normal(50, 5, IMAGE.shape) + 40 * (CLASSES == 3)]
    scan = Scan(np.dstack(planes), "YXC", channel_names=tuple("abcde"))
    model = imgclust.learn(scan, MARKS)
    assert dice(model.classify(scan), CLASSES) > GOOD
    turned = Scan(scan.pixels[..., ::-1], "YXC", channel_names=tuple("edcba"))
    np.testing.assert_array_equal(model.classify(turned), model.classify(scan))
    with pytest.raises(ValueError, match="for channels a, b, c, d, e, not v, w"):
        model.classify(Scan(scan.pixels, "YXC", channel_names=tuple("vwxyz")))


def test_grey_saved_as_rgb_is_grey(model):
    rgb = np.dstack([IMAGE] * 3)
    np.testing.assert_array_equal(model.classify(rgb), model.classify(IMAGE))
    np.testing.assert_array_equal(imgclust.learn(rgb, MARKS).classify(IMAGE), model.classify(IMAGE))
    with pytest.raises(ValueError, match="for 1 channel, and this image has 3"):
        model.classify(rgb * [1, 2, 3])


def test_what_nobody_marked_is_unfamiliar_until_it_is(model):
    image = well(seed=11)[0]
    assert model.unfamiliar(image) < 0.03 and model.unfamiliar(well((), seed=12)[0]) < 0.03
    image[70:] = np.random.default_rng(0).uniform(200, 1100, image[70:].shape)
    assert model.unfamiliar(image) > 0.2
    more = np.zeros_like(MARKS)
    more[[80, 100, 120]] = 1
    assert imgclust.learn([IMAGE, image], [MARKS, more]).unfamiliar(image) < 0.05


def test_a_teacher_runs_the_network_once_and_agrees_with_learn(model, monkeypatch):
    kept, expected = imgclust.Teacher(IMAGE), imgclust.segment(IMAGE, model=model)
    kept.learn(strokes(CLASSES, [75, 90]))
    labels, classes = imgclust.segment(IMAGE), model.classify(IMAGE)
    monkeypatch.delattr(network, "run")
    again = kept.learn(MARKS)
    np.testing.assert_array_equal(kept.classify(again), classes)
    np.testing.assert_array_equal(kept.split(again, labels, classes), expected)


@pytest.mark.parametrize(
    "image, marks, message",
    [
        (IMAGE, MARKS[1:], "marks have shape"),
        (IMAGE, 0 * MARKS, "nothing is marked"),
        (IMAGE, MARKS > 0, "only class 1"),
        (IMAGE, MARKS / 2, "whole numbers"),
        (IMAGE, -MARKS.astype(int), "whole numbers"),
        (IMAGE, np.where(MARKS, MARKS, np.nan), "whole numbers"),
        (IMAGE, np.arange(IMAGE.size).reshape(IMAGE.shape), "over 64 classes"),
        ([IMAGE], [MARKS, MARKS], "as many images"),
        ([], [], "nothing is marked"),
        (0 * IMAGE, MARKS, "blank"),
        (np.where(MARKS == 3, np.nan, IMAGE), MARKS, "class 3 is marked only where"),
    ],
)
def test_bad_marks_are_refused(image, marks, message):
    with pytest.raises(ValueError, match=message):
        imgclust.learn(image, marks)


def test_no_model_is_made_that_would_be_too_large_to_load(monkeypatch):
    monkeypatch.setattr(teacher, "MOST_VALUES", IMAGE.size)
    with pytest.raises(ValueError, match="mark fewer"):
        imgclust.learn([IMAGE] * 2, [MARKS] * 2)


def test_options_that_a_model_cannot_honour_are_refused(model):
    with pytest.raises(ValueError, match="seeds and a model"):
        imgclust.segment(IMAGE, model=model, seeds=MARKS)
    with pytest.raises(ValueError, match="use detail"):
        imgclust.segment(IMAGE, model=model, n_regions=3)
    with pytest.raises(TypeError, match="load_model"):
        imgclust.segment(IMAGE, model="cells.npz")
