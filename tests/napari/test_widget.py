import threading

import numpy as np
import pytest

import imgclust
from imgclust.segmentation.colour import network
from tests.napari.conftest import wait_for
from tests.segmentation.scenes import discs, imaged

TRUTH = discs((96, 128), [(30, 30), (64, 60), (40, 100)], 16)
IMAGE = imaged(TRUTH, [0, 20, 26, 32])


def press(widget, button):
    button.native.click()
    wait_for(widget)


def paint(widget, layer, value, *places):
    for place in places:
        layer.paint(place, value)
    wait_for(widget)


@pytest.fixture
def segmented(viewer, widget):
    viewer.add_image(IMAGE, name="cells", scale=(0.5, 0.5), translate=(7, 9), units=("um", "um"))
    press(widget, widget.run)
    return viewer.layers["cells.labels"]


def test_regions_lie_on_the_image_with_their_table(viewer, widget, segmented):
    labels = imgclust.segment(IMAGE)
    assert np.array_equal(segmented.data, labels)
    assert np.array_equal(segmented.extent.world, viewer.layers["cells"].extent.world)
    assert segmented.features["index"].tolist() == list(range(1, labels.max() + 1))
    assert np.allclose(segmented.features["size"], np.bincount(labels.ravel())[1:] / 4)
    assert widget.status.value == f"{labels.max()} regions"
    shown = viewer.screenshot(flash=False)[..., :3].astype(int)
    assert (np.ptp(shown, axis=-1) > 20).mean() > 0.02  # the image is grey, so colour is the regions'


def test_the_work_is_done_on_another_thread(viewer, widget, monkeypatch):
    threads, run = set(), network.run
    monkeypatch.setattr(network, "run", lambda *given: threads.add(threading.current_thread()) or run(*given))
    viewer.add_image(IMAGE)
    press(widget, widget.run)
    assert threads and threading.main_thread() not in threads


def test_the_slider_ends_on_its_last_value_without_the_network(widget, segmented, monkeypatch):
    expected = imgclust.segment(IMAGE, detail=8)
    monkeypatch.setattr(network, "run", None)
    segmented.data = np.zeros_like(expected)
    for step in (-12, 3, 12):
        widget.detail.value = step
    wait_for(widget)
    assert np.array_equal(segmented.data, expected) and widget.detail.label == "detail 8"


def test_seeds_answer_as_they_are_painted_and_undone(viewer, widget, segmented):
    press(widget, widget.paint_seeds)
    seeds = viewer.layers.selection.active
    assert seeds is widget.seeds.value and seeds.mode == "paint"
    paint(widget, seeds, 9, (64, 60))
    assert np.array_equal(segmented.data, imgclust.segment(IMAGE, seeds=seeds.data)) and segmented.data[70, 60] == 9
    assert 9 in segmented.features["index"].tolist()
    seeds.undo()
    wait_for(widget)
    assert np.array_equal(segmented.data, imgclust.segment(IMAGE))


def test_marks_teach_a_model_that_can_be_saved(viewer, widget, segmented, tmp_path, monkeypatch):
    press(widget, widget.paint_seeds)
    press(widget, widget.paint_marks)
    marks = widget.marks.value
    assert widget.seeds.value is None
    paint(widget, marks, 1, *((85, x) for x in range(10, 120, 4)))
    assert "no model yet" in widget.status.value and not widget.save.enabled
    paint(widget, marks, 2, *((64, x) for x in range(50, 70, 2)))
    assert viewer.layers.selection.active is marks and "class" in segmented.features
    monkeypatch.setattr("magicgui.widgets.show_file_dialog", lambda *_: str(tmp_path / "model.npz"))
    press(widget, widget.save)
    model = imgclust.load_model(tmp_path / "model.npz")
    assert np.array_equal(viewer.layers["cells.classes"].data, model.classify(IMAGE, spacing=0.5))
    assert np.array_equal(segmented.data, imgclust.segment(IMAGE, spacing=0.5, model=model))


def test_painting_on_a_result_is_never_wiped_out(viewer, widget, segmented):
    paint(widget, segmented, 77, (85, 110))
    widget.detail.value = 2
    wait_for(widget)
    assert segmented.data[85, 110] == 77 and len(viewer.layers) == 3


def test_a_volume_takes_seeds(viewer, widget):
    volume = imaged(discs((16, 40, 40), [(16, 20, 20)], 11, (2, 1, 1)), [0, 12])
    viewer.add_image(volume, name="stack", scale=(2, 1, 1))
    press(widget, widget.paint_seeds)
    paint(widget, widget.seeds.value, 5, (8, 20, 20))
    expected = imgclust.segment(volume, spacing=(2, 1, 1), seeds=widget.seeds.value.data)
    assert np.array_equal(viewer.layers["stack.labels"].data, expected) and expected[9, 20, 20] == 5


def test_bad_input_gets_one_line_and_the_widget_goes_on(viewer, widget):
    press(widget, widget.run)
    assert widget.status.value == "Open an image first."
    viewer.add_image(np.zeros((2, 3, 8, 8)))
    press(widget, widget.run)
    assert "2 or 3 spatial axes" in widget.status.value
    viewer.layers.clear()
    viewer.add_image(IMAGE)
    widget.seeds.value = viewer.add_labels(np.zeros((5, 5), int))
    press(widget, widget.run)
    assert "the seeds have shape (5, 5)" in widget.status.value
    viewer.layers.remove(widget.seeds.value)
    wait_for(widget)
    assert widget.status.value.endswith("regions")
