import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

import imgclust
from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.cli.segment.scenes import cells, drawing, squares

LABELS = squares()
IMAGE = drawing(LABELS)


@pytest.fixture(autouse=True)
def an_image(in_scratch):
    write_image("a.png", IMAGE)
    write_image("edited.png", LABELS)


def save_indexed(path, labels):
    picture = Image.fromarray(labels.astype(np.uint8))
    picture.putpalette(np.random.default_rng(0).integers(0, 255, 768).tolist())
    picture.save(path)


@pytest.mark.parametrize(
    ("name", "save", "labels"),
    [
        ("m.png", write_image, LABELS),
        ("m.png", save_indexed, LABELS % 256),
        ("m.png", lambda path, labels: write_image(path, np.dstack([labels] * 3)), LABELS),
        ("m.tif", lambda path, labels: write_image(path, labels.astype(np.float32)), LABELS),
        ("m.tif", write_image, LABELS.astype(np.uint32) * 7_000_000),
    ],
)
def test_labels_from_elsewhere_keep_their_numbers(name, save, labels):
    save(name, labels)
    assert main(["a.png", "--labels", name]) == 0
    assert cells("a.regions.csv", "label") == list(map(str, np.unique(labels)[1:]))
    assert np.array_equal(imgclust.imread(next(Path().glob("a.labels.*"))), labels)
    assert np.array_equal(imgclust.imread("a.classes.png"), labels > 0)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (LABELS / 2, "whole numbers"),
        (LABELS.astype(np.int16) - 1, "from -1"),
        (LABELS[1:], "is 96 x 63"),
        (np.dstack([IMAGE, IMAGE, 0 * IMAGE]), "in colour"),
    ],
)
def test_what_is_no_label_map_is_refused(labels, cause, capsys):
    write_image("m.tif", labels)
    assert main(["a.png", "--labels", "m.tif"]) == 1
    assert cause in capsys.readouterr().err


def test_labels_edited_in_place_are_measured_and_never_replaced(capsys):
    before = Path("edited.png").rename("a.labels.png").read_bytes()
    assert main(["a.png", "--labels", "a.labels.png"]) == 0
    assert cells("a.regions.csv", "pixels") == ["144", "16", "512", "600"]
    assert main(["a.png", "--labels", ".", "--min-size", "20", "--force"]) == 1
    assert "give -o" in capsys.readouterr().err
    assert Path("a.labels.png").read_bytes() == before


def test_a_folder_gives_each_image_its_own_labels(capsys):
    Path("edited.png").rename("a_mask.png")
    write_image("b.png", IMAGE)
    write_image("b.labels.tif", LABELS % 2)
    write_image("c.png", IMAGE)
    assert main([".", "--labels", ".", "-o", "out"]) == 1
    assert "c.png: . has no image named c.labels" in capsys.readouterr().err
    assert list(zip(cells("out/images.csv", "file"), cells("out/images.csv", "count"), strict=True)) == [
        ("a.png", "4"),
        ("b.png", "1"),
    ]
    with pytest.raises(SystemExit, match="2"):
        main(["a.png", "b.png", "--labels", "a_mask.png"])


def test_filters_reach_every_output():
    options = ["--min-size", "5um2", "--drop-border", "--fill-holes", "--spacing", "0.5um", "--geojson", "--binary"]
    assert main(["a.png", "--labels", "edited.png", *options]) == 0
    expected = LABELS * (LABELS > 2)
    expected[28:36, 38:46] = 7
    assert np.array_equal(imgclust.imread("a.labels.png"), expected)
    assert np.array_equal(imgclust.imread("a.overlay.png"), imgclust.overlay(expected, IMAGE))
    assert cells("a.regions.csv", "size") == ["144", "150"]
    features = json.loads(Path("a.regions.geojson").read_text())["features"]
    assert [(each["properties"]["label"], len(each["geometry"]["coordinates"])) for each in features] == [
        (7, 1),
        (300, 1),
    ]
    with Image.open("a.binary.png") as binary:
        assert binary.mode == "1" and np.array_equal(binary, expected == 0)


def test_a_binary_page_keeps_its_resolution_and_a_volume_has_none(capsys):
    Image.fromarray(255 - IMAGE).save("page.tif", dpi=(300, 600))
    assert main(["page.tif", "--labels", "edited.png", "--binary"]) == 0
    with Image.open("page.binary.png") as binary:
        assert binary.info["dpi"] == pytest.approx((300, 600), abs=0.1)
    write_image("v.tif", np.stack([IMAGE] * 5))
    assert main(["v.tif", "--binary"]) == 1
    assert "this is a volume" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--mask", "--labels"])
def test_a_one_slice_nifti_map_is_laid_on_by_its_affine(option, capsys):
    flipped = np.diag([-1.0, 1, 5, 1])
    flipped[0, 3] = 95
    left = (np.indices(IMAGE.shape)[1] < 60).astype(np.uint8)
    nibabel.Nifti1Image(IMAGE.T, np.eye(4)).to_filename("v.nii")
    nibabel.Nifti1Image(left.T[::-1], flipped).to_filename("m.nii")
    assert main(["v.nii", option, "m.nii"]) == 0
    labels = imgclust.imread("v.labels.nii.gz")
    assert labels[22, 32] and not labels[:, 60:].any()
    nibabel.Nifti1Image(left.T, flipped @ np.diag([2, 1, 1, 1])).to_filename("m.nii")
    assert main(["v.nii", option, "m.nii", "--force"]) == 1
    assert "another grid" in capsys.readouterr().err


def test_outlines_lie_on_a_label_file_with_an_orientation():
    turned = {"extratags": [(274, "H", 1, 6)]}
    tifffile.imwrite("t.tif", IMAGE, **turned)
    tifffile.imwrite("m.tif", LABELS, **turned)
    assert main(["t.tif", "--labels", "m.tif", "--geojson"]) == 0
    assert np.array_equal(tifffile.imread("t.labels.tif"), LABELS)
    ring = json.loads(Path("t.regions.geojson").read_text())["features"][0]["geometry"]["coordinates"][0]
    assert (np.min(ring, axis=0).tolist(), np.max(ring, axis=0).tolist()) == ([4, 0], [16, 12])


@pytest.mark.parametrize(
    "table",
    [
        "label,cluster\n1,0\n7,1\n300,0\n2,-1\n",
        "file;label;cluster;cluster_2\nb.png;1;0;x\na.png;1;5;big\na.png;7;5;ring\na.png;300;5;big\n",
    ],
)
def test_clusters_give_classes_and_colours(table):
    Path("t.csv").write_text(table)
    assert main(["a.png", "--labels", "edited.png", "--classes-from", "t.csv"]) == 0
    assert cells("a.regions.csv", "class") == ["1", "0", "2", "1"]
    picture = imgclust.imread("a.overlay.png")
    border, speck, ring, block = picture[1, 5], picture[31, 9], picture[21, 31], picture[21, 67]
    assert (border == block).all() and (ring != block).any() and np.ptp(speck) == 0
