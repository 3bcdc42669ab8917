import csv
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import zarr
from PIL import Image
from scipy import ndimage

import imgclust
from imgclust.cli.segment import main
from imgclust.cli.segment.strokes import read_strokes
from imgclust.io import write_image
from imgclust.scan import as_scan
from tests.segmentation.teaching.wells import dice, strokes, well

IMAGE, CLASSES, _ = well(shape=(72, 100))
GREY, MARKS = (IMAGE // 5).astype(np.uint8), strokes(CLASSES)
PHOTO = np.dstack([GREY, GREY // 2, 255 - GREY])
PAINTS = np.array([(0, 0, 0), (0, 0, 255), (250, 0, 10), (0, 200, 0)], np.uint8)
IN_RAINBOW = np.array([0, 3, 1, 2])


def painted(picture, paints=PAINTS):
    return np.where(MARKS[..., None], paints[MARKS], picture if picture.ndim == 3 else picture[..., None])


def softly(picture):
    cover = 0.45 * ndimage.maximum_filter(MARKS > 0, 3)[..., None] + 0.55 * (MARKS > 0)[..., None]
    paint = PAINTS[np.where(MARKS, MARKS, ndimage.maximum_filter(MARKS, 3))]
    return (cover * paint + (1 - cover) * picture[..., None]).round().astype(np.uint8)


def image_rows():
    return list(csv.DictReader(Path("out/images.csv").read_text("utf-8-sig").splitlines()))


@pytest.fixture(autouse=True)
def a_marked_image(in_scratch):
    write_image("a.png", IMAGE)
    write_image("m.png", MARKS)


@pytest.mark.parametrize(
    "image, copy",
    [
        (GREY, painted(GREY)),
        (GREY, softly(GREY)),
        (GREY, np.dstack([painted(GREY), 0 * GREY + 255])),
        (GREY, Image.fromarray(painted(GREY // 4 * 4)).quantize(128)),
        (IMAGE, painted(GREY)),
        (PHOTO, painted(PHOTO)),
        (PHOTO, painted(PHOTO ^ 1)),
        (PHOTO, painted(GREY)),
        (PHOTO, painted(0 * GREY)),
        (GREY, painted(0 * GREY + 255)),
        (PHOTO, np.dstack([painted(0 * GREY), np.uint8(255) * (MARKS > 0)])),
    ],
)
def test_paint_is_found_however_the_copy_was_saved(image, copy):
    (Image.fromarray(copy) if isinstance(copy, np.ndarray) else copy).save("copy.png")
    values, colours = read_strokes(Path("copy.png"), as_scan(image), 10**6)
    np.testing.assert_array_equal(values, IN_RAINBOW[MARKS])
    np.testing.assert_array_equal(colours, PAINTS[[2, 3, 1]])


def test_black_and_white_are_paint_on_an_exact_copy():
    write_image("copy.png", np.where(MARKS, np.array([0, 255, 0, 0], np.uint8)[MARKS], GREY))
    values, colours = read_strokes(Path("copy.png"), as_scan(GREY), 10**6)
    np.testing.assert_array_equal(values, np.array([0, 2, 1, 1])[MARKS])
    assert colours == [(0, 0, 0), (255, 255, 255)]


@pytest.mark.parametrize("image", [GREY, np.where(CLASSES > 1, GREY, 0), PHOTO])
@pytest.mark.parametrize("marks", [MARKS, CLASSES.astype(np.uint8), (CLASSES > 1) * np.uint8(255)])
@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_numbers_stay_numbers(image, marks, mode):
    picture = Image.fromarray(marks)
    if mode == "P":
        picture.putpalette(np.resize(PAINTS, 768).tolist())
    picture.convert(mode).save("numbers.png")
    values, colours = read_strokes(Path("numbers.png"), as_scan(image), 10**6)
    np.testing.assert_array_equal(values, marks)
    assert not colours


def test_a_plate_is_taught_from_one_well_and_resumed(capsys):
    Path("plate").mkdir()
    wells = {"A1": (IMAGE, CLASSES), "A2": well((3,), (72, 100), seed=1), "A3": well((), (72, 100), seed=2)}
    for name, (image, *_) in wells.items():
        write_image(f"plate/{name}.png", image)
    write_image("plate/A1.marks.png", painted(GREY))
    command = ["plate", "--marks", "plate", "--save-model", "cells.npz", "-o", "out"]
    assert main(command) == 0
    assert "1 blue (#0000ff) as the background, 2 red (#fa000a), 3 green" in capsys.readouterr().err
    assert dice(imgclust.imread("out/A2.classes.png"), wells["A2"][1]) > 0.85
    rows = image_rows()
    assert [row["file"] for row in rows] == ["A1.png", "A2.png", "A3.png"] and rows[2]["count"] == "0"
    assert all(0 <= float(row["unfamiliar"]) < 0.1 for row in rows)
    assert main([*command, "--skip-existing"]) == 0
    assert [row["unfamiliar"] for row in image_rows()] == [row["unfamiliar"] for row in rows]

    assert main(["plate", "--model", "cells.npz", "-o", "again", "--json"]) == 0
    assert "unfamiliar" in json.loads(capsys.readouterr().out.splitlines()[0])["summary"]
    expected = imgclust.segment(wells["A2"][0], model=imgclust.load_model("cells.npz"))
    for folder in "out", "again":
        np.testing.assert_array_equal(imgclust.imread(f"{folder}/A2.labels.png"), expected)


def test_the_background_colour_can_be_named():
    write_image("copy.png", painted(GREY))
    assert main(["a.png", "--marks", "copy.png", "--background", "red"]) == 0
    assert (imgclust.imread("a.classes.png") == np.array([0, 3, 0, 2])[CLASSES]).mean() > 0.9


def test_tiles_give_what_memory_does():
    zarr.create_array("b.zarr", data=IMAGE, chunks=(40, 40))
    for option in "--marks", "--seeds":
        assert main(["a.png", option, "m.png", "--force", "--min-size", "20"]) == 0
        assert main(["b.zarr", option, "m.png", "--force", "--min-size", "20"]) == 0
        for kind in "labels", "classes":
            np.testing.assert_array_equal(imgclust.imread(f"b.{kind}.zarr"), imgclust.imread(f"a.{kind}.png"))


def test_seeds_keep_their_numbers_and_a_folder_serves_a_batch():
    Path("nuclei").mkdir()
    seeds = np.zeros(IMAGE.shape, np.uint16)
    seeds[15, 15], seeds[45, 45] = 40, 700
    write_image("b.png", IMAGE)
    write_image("nuclei/a.labels.png", seeds)
    write_image("nuclei/b.seeds.png", 0 * seeds)
    assert main(["a.png", "b.png", "--seeds", "nuclei"]) == 0
    np.testing.assert_array_equal(imgclust.imread("a.labels.png"), imgclust.segment(IMAGE, seeds=seeds))
    np.testing.assert_array_equal(imgclust.imread("b.labels.png"), imgclust.segment(IMAGE))


def test_a_model_file_replaces_nothing_unasked(capsys):
    Path("cells.npz").write_bytes(b"mine")
    assert main(["a.png", "--marks", "m.png", "--save-model", "cells.npz"]) == 1
    assert main(["a.png", "--marks", "m.png", "--save-model", "a.png", "--force"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert Path("cells.npz").read_bytes() == b"mine" and imgclust.imread("a.png").shape == IMAGE.shape


@pytest.mark.parametrize(
    "command, message",
    [
        ("a.png --marks small.png", "small.png is 100 x 9, but the image is 100 x 72"),
        ("a.png --seeds small.png", "small.png is 100 x 9, but the image is 100 x 72"),
        ("v.nii --marks moved.nii", "lies on another grid"),
        ("a.png --marks none.png", "none.png: nothing is marked"),
        ("a.png --seeds none.png", "has no seeds"),
        ("a.png --seeds grey.png", "has no seeds"),
        ("a.png --marks one.png", "only class 1 is marked"),
        ("a.png --marks red.png", "only red (#ff0000) is painted"),
        ("a.png --marks m.jpg", "is a JPEG"),
        ("a.png --marks noise.png", "a few flat colours"),
        ("a.png --marks m.png --background red", "these marks are numbers"),
        ("a.png --marks gone.png", "gone.png: no such file"),
        ("a.png --model m.png", "m.png: this is not a model file"),
        ("noise.png --model frozen.npz", "for 1 channel, and this image has 3"),
        ("a.png grey.png --marks m.png", "cannot tell which input"),
        ("a.png grey.png --seeds m.png", "name a folder"),
        ("a.png --save-model x.npz", "needs --marks"),
        ("a.png --marks m.png --save-model a.labels.png", "another output"),
        ("a.png --marks m.png --regions 4", "--regions cannot"),
        ("a.png --seeds m.png --raw", "there is none"),
    ],
)
def test_bad_input_gets_one_line(command, message, capsys):
    noise = np.random.default_rng(0).integers(256, size=PHOTO.shape, dtype=np.uint8)
    files = {"small.png": MARKS[:9], "none.png": 0 * MARKS, "one.png": MARKS.clip(0, 1), "noise.png": noise}
    files |= {"red.png": painted(GREY, np.uint8([[255, 0, 0]] * 4)), "m.jpg": painted(GREY), "grey.png": GREY}
    for name, pixels in files.items():
        Image.fromarray(pixels).save(name)
    for name, step in ("v.nii", 1), ("moved.nii", 2):
        nibabel.save(nibabel.Nifti1Image(np.ones((5, 6, 7), np.uint8), np.diag([step, 1, 1, 1])), name)
    Path("frozen.npz").write_bytes((Path(__file__).parents[2] / "segmentation/teaching/version1.npz").read_bytes())
    try:
        status = main(command.split())
    except SystemExit as stop:
        status = stop.code
    errors = [line for line in capsys.readouterr().err.splitlines() if "compil" not in line.lower()]
    assert status and len(errors) == 1 and message in errors[0]
    assert not list(Path().glob("*.labels.*"))
