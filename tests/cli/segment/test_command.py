import json
import shutil

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

import imgclust
from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.cli.segment.scenes import rows
from tests.io.makers import PATIENT, blobs, write_dicom, write_series

IMAGE = blobs((70, 90))
VOLUME = blobs((20, 40, 48), count=3)


@pytest.fixture(autouse=True)
def an_image(in_scratch):
    write_image("a.png", IMAGE)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_outputs_are_what_the_functions_give(tmp_path, capsys):
    assert main(["a.png", "--json", "--geojson"]) == 0
    labels = imgclust.segment(imgclust.read_scan("a.png"))
    classes = imgclust.classify_regions(labels, IMAGE)
    assert labels.max() > 1
    assert np.array_equal(imgclust.imread("a.labels.png"), labels)
    assert np.array_equal(imgclust.imread("a.classes.png"), classes)
    assert np.array_equal(imgclust.imread("a.overlay.png"), imgclust.overlay(labels, IMAGE))
    table, written = imgclust.measure(labels, IMAGE, classes), rows("a.regions.csv")
    assert list(written[0]) == list(table)
    for name in ("label", "class", "pixels", "size", "mean"):
        assert [float(row[name]) for row in written] == pytest.approx(table[name], rel=1e-9)
    assert len(json.loads((tmp_path / "a.regions.geojson").read_text())["features"]) == labels.max()
    out, err = capsys.readouterr()
    assert json.loads(out)["regions"] == labels.max()
    assert err.splitlines()[-1].startswith("a.png: 90 x 70 grey uint16 PNG; ")
    assert len(names(tmp_path)) == 6


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--regions", "3"], lambda: imgclust.segment(IMAGE, n_regions=3)),
        (["--detail", "32"], lambda: imgclust.segment(IMAGE, detail=32)),
        (["--raw"], lambda: imgclust.pixel_veri(IMAGE)),
        (["--mask", "mask.png"], lambda: imgclust.segment(IMAGE, mask=np.indices(IMAGE.shape)[1] < 50)),
    ],
)
def test_options_reach_the_labels(options, expected):
    Image.fromarray(np.indices(IMAGE.shape)[1] < 50).save("mask.png")
    assert main(["a.png", *options]) == 0
    assert np.array_equal(imgclust.imread("a.labels.png"), expected())


@pytest.mark.parametrize("spacing", [["0.5,2um"], ["0.5", "2um"], ["1um"], ["5e-1,2e0um"]])
def test_spacing_gives_sizes(spacing):
    assert main(["--spacing", *spacing, "a.png"]) == 0
    assert all((row["size"], row["unit"]) == (row["pixels"], "um^2") for row in rows("a.regions.csv"))


@pytest.mark.parametrize(
    "options",
    [
        ["--spacing", "0"],
        ["--spacing", "x"],
        ["--raw", "--regions", "2"],
        ["--detail", "1000"],
        ["--axes", "AB"],
        ["-o", "-"],
        ["--min-size", "5um"],
        ["--min-size", "9", "--max-size", "5"],
        ["--labels", "a.png", "--detail", "2"],
        ["--channel-files", "_D,_D"],
    ],
)
def test_bad_usage_is_one_line_and_status_2(options, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["a.png", *options])
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_many_labels_widen_to_tiff_and_leave_no_stale_png(tmp_path):
    assert main(["a.png"]) == 0
    write_image("a.png", (np.indices((300, 300)).sum(0) % 2 * 255).astype(np.uint8))
    mosaic = np.arange(1, 90_001, dtype=np.int32).reshape(300, 300)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(imgclust, "segment", lambda *_, **__: mosaic, raising=False)
        assert main(["a.png", "--force"]) == 0
    assert np.array_equal(tifffile.imread("a.labels.tif"), mosaic)
    assert not (tmp_path / "a.labels.png").exists()
    assert main(["a.png", "--skip-existing"]) == 0


def test_a_dicom_folder_is_one_volume_in_hounsfield_units(tmp_path):
    write_series(tmp_path / "ct", VOLUME, RescaleSlope=1, RescaleIntercept=-1024)
    assert main(["ct", "-o", "out"]) == 0
    assert names(tmp_path / "out") == ["ct.classes.nii.gz", "ct.labels.nii.gz", "ct.overlay.png", "ct.regions.csv"]
    assert np.array_equal(imgclust.imread("out/ct.labels.nii.gz"), imgclust.segment(imgclust.read_scan("ct")))
    table = rows("out/ct.regions.csv")
    assert float(table[0]["size"]) == pytest.approx(int(table[0]["pixels"]) * 2.5 * 0.5 * 0.75)
    assert max(float(row["mean"]) for row in table) < -700


def test_series_and_single_slices_in_one_folder(tmp_path):
    for number in (3, 4):
        write_series(tmp_path / "study", VOLUME[:5], number)
    write_dicom(tmp_path / "study" / "1.2.840.7", IMAGE)
    assert main(["study", "-o", "out"]) == 0
    labels = [name for name in names(tmp_path / "out") if ".labels." in name]
    assert labels == ["1.2.840.7.labels.tif", "study_series3.labels.nii.gz", "study_series4.labels.nii.gz"]
    assert all(PATIENT.encode() not in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_a_mask_stored_in_another_order_is_turned(tmp_path):
    affine = np.diag([-1.0, 1, 1, 1])
    mask = np.indices(VOLUME.shape)[2] < 20
    nibabel.Nifti1Image(VOLUME.T, affine).to_filename("v.nii")
    nibabel.as_closest_canonical(nibabel.Nifti1Image(mask.T.astype(np.uint8), affine)).to_filename("m.nii")
    assert main(["v.nii", "--mask", "m.nii"]) == 0
    assert np.array_equal(imgclust.imread("v.labels.nii.gz"), imgclust.segment(VOLUME, mask=mask))


def test_a_batch_goes_on_past_a_bad_file_and_resumes(tmp_path, capsys):
    write_image("=b.tif", np.stack([IMAGE] * 3, -1))
    (tmp_path / "bad.png").write_text("no picture")
    (tmp_path / "notes.txt").write_text("no picture")
    assert main(["."]) == 1
    assert "segment: bad.png: not an image" in capsys.readouterr().err
    combined = rows("regions.csv")
    assert {row["file"] for row in combined} == {"a.png", "./=b.tif"}
    assert [row["mean"] for row in combined if row["file"] == "a.png"] == [row["mean"] for row in rows("a.regions.csv")]

    shutil.copy("a.png", "bad.png")
    (tmp_path / "=b.overlay.png").unlink()
    before = (tmp_path / "a.labels.png").stat()
    assert main(["."]) == 1
    assert main([".", "--skip-existing"]) == 0
    assert capsys.readouterr().err.endswith("2 done, 1 skipped\n")
    assert (tmp_path / "a.labels.png").stat().st_ino == before.st_ino
    assert {row["file"] for row in rows("regions.csv")} == {"a.png", "bad.png", "./=b.tif"}
    assert main([*map(str, tmp_path.glob("*.png")), "=b.tif", "--skip-existing"]) == 0
    assert len(names(tmp_path)) == 3 * 5 + 3  # with notes.txt and the batch's two tables


def test_resuming_keeps_a_table_that_is_not_ours(tmp_path):
    (tmp_path / "regions.csv").write_text("my,notes\n")
    assert main([".", "--skip-existing"]) == 1
    assert (tmp_path / "regions.csv").read_text() == "my,notes\n"
