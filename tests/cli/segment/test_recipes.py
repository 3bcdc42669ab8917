"""The commands of docs/recipes.md, as they stand there, on small files of the kinds that it names."""

import re
import shlex
from pathlib import Path

import numpy as np
import pydicom
import pytest

import codec
import imgclust
from codec.cli.encode import main as encode
from imgclust.cli.segment import main as segment
from imgclust.io import write_image
from tests.cli.segment.scenes import cells, drawing, squares
from tests.io.makers import write_series

PAGE = (Path(__file__).parents[3] / "docs/recipes.md").read_text("utf-8")
IMAGE = drawing(squares())


def follow(first_input):
    (recipe,) = re.findall(rf"```text\n(segment {first_input} .*?)```", PAGE, re.DOTALL)
    for name, *words in map(shlex.split, recipe.splitlines()):
        arguments = [str(each) for word in words for each in (Path().glob(word) if "*" in word else [word])]
        assert {"segment": segment, "encode": encode}[name](arguments) == 0


def write(path, pixels):
    Path(path).parent.mkdir(exist_ok=True)
    write_image(path, pixels)


def test_nuclei():
    for mark, pixels in zip("DFR", (IMAGE, IMAGE // 2, IMAGE // 4), strict=True):
        write(f"plate/A01_s1_{mark}.tif", pixels)
    follow("plate")
    assert cells("cells/images.csv", "count") == ["2"]
    assert cells("cells/regions.csv", "median_2") == ["50", "50"]


def test_organ():
    volume = np.zeros((24, 64, 64), np.uint16)
    volume[4:20, 12:44, 16:56] = volume[2:6, 50:58, 4:12] = 1000
    write_series(Path("ct"), volume, StudyInstanceUID="1.2.5", FrameOfReferenceUID="1.2.6")
    follow("ct")
    assert list(map(float, cells("organs/ct.regions.csv", "volume_ml"))) == pytest.approx([19.2], rel=0.02)
    (label,), (described,) = (
        cells("organs/ct.regions.csv", "label"),
        pydicom.dcmread("organs/ct.seg.dcm").SegmentSequence,
    )
    assert described.SegmentLabel == f"Region {label}"


def test_particles():
    write("micrographs/a.png", IMAGE)
    follow("micrographs")
    assert float(cells("particles/images.csv", "d50")[0]) == pytest.approx(
        0.12 * 2 * np.sqrt(24 * 24 / np.pi), rel=0.02
    )


def test_ink():
    write("pages/a.png", 255 - IMAGE)
    follow("pages")
    decoded = codec.decode(Path("ink/a.binary.turt").read_bytes())
    assert np.array_equal(decoded == 0, imgclust.imread("ink/a.labels.png") > 0)
    assert ((decoded == 0) == (squares() > 0)).mean() > 0.99


def test_edited_labels():
    write("scan.tif", IMAGE)
    write("edited.tif", squares())
    follow("scan.tif")
    assert cells("measured/scan.regions.csv", "label") == ["1", "2", "7", "300"]
