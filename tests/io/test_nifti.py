import gzip
from pathlib import Path

import nibabel
import numpy as np
import pytest

from imgclust import Scan, imread, read_scan
from imgclust.io import write_image
from imgclust.io.labels import write_labels
from imgclust.io.nifti import align
from tests.io.makers import blobs

AFFINE = np.array([[0, -0.5, 0, 10], [0.75, 0, 0, -4], [0, 0, -2, 7], [0, 0, 0, 1]])
DATA = blobs((7, 6, 5), dtype=np.int16)


def test_big_endian_file_from_nibabel():
    path = Path(nibabel.__file__).parent / "tests" / "data" / "anatomical.nii"
    scan = read_scan(path)
    assert scan.pixels.dtype.isnative
    assert np.array_equal(scan.pixels, nibabel.load(path).get_fdata().T)


@pytest.mark.parametrize(("slope", "intercept"), [(0.5, 3), (2, -1024)])
def test_scaling_is_applied(tmp_path, slope, intercept):
    image = nibabel.Nifti1Image(DATA, AFFINE)
    image.header.set_slope_inter(slope, intercept)
    image.to_filename(path := tmp_path / "a.nii.gz")
    scan = read_scan(path.rename(tmp_path / "misnamed.nii"))
    assert np.array_equal(scan.pixels, DATA.T * slope + intercept)
    assert (scan.spacing, scan.unit) == ((2, 0.5, 0.75), "mm")


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("data", [DATA, DATA[..., None, None], DATA[..., :1], DATA[..., 0]])
def test_labels_keep_both_forms_and_no_text(tmp_path, kind, data):
    image = kind(data, None)
    image.set_qform(AFFINE, "scanner")
    image.set_sform(AFFINE + np.eye(4, k=3), "mni")
    image.header["descrip"] = b"Secret"
    image.to_filename(path := tmp_path / "a.nii")
    scan = read_scan(path)
    assert np.array_equal(scan.pixels, data.squeeze().T)
    write_labels(out := tmp_path / "out.nii.gz", scan.pixels.astype(np.uint16), scan)
    labels = nibabel.load(out)
    assert labels.shape == data.shape[:3]
    assert np.array_equal(labels.get_fdata().squeeze(), data.squeeze())
    for form in ("get_qform", "get_sform"):
        (ours, our_code), (theirs, their_code) = (getattr(each, form)(coded=True) for each in (labels, image))
        assert np.allclose(ours, theirs)
        assert our_code == their_code
    assert b"Secret" not in gzip.decompress(out.read_bytes())


def test_time_points_are_refused_or_taken_as_channels(tmp_path):
    nibabel.Nifti1Image(np.stack([DATA, DATA + 1], -1), AFFINE).to_filename(path := tmp_path / "a.nii")
    with pytest.raises(ValueError, match=r"2 time points.*--axes CZYX"):
        imread(path)
    scan = read_scan(path, axes="CZYX")
    assert np.array_equal(scan.pixels[..., 1], DATA.T + 1)
    write_labels(out := tmp_path / "out.nii.gz", scan.pixels[..., 0], scan)
    assert np.array_equal(nibabel.load(out).get_fdata(), DATA)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_cut_file_is_named(tmp_path, name):
    nibabel.Nifti1Image(blobs((20, 20, 20)), AFFINE).to_filename(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match=f"{name}: damaged"):
        imread(path)


def test_align_undoes_another_storage_order():
    other = nibabel.as_closest_canonical(nibabel.Nifti1Image(DATA, AFFINE))
    assert np.array_equal(align(other.get_fdata().T, other.affine, AFFINE), DATA.T)
    with pytest.raises(ValueError, match="another grid"):
        align(DATA.T, AFFINE + np.eye(4, k=3), AFFINE)


def test_damage_that_lengthens_the_data_is_found(tmp_path):
    whole = nibabel.Nifti1Image(DATA, AFFINE).to_bytes()
    (path := tmp_path / "a.nii.gz").write_bytes(gzip.compress(whole + bytes(50_000))[:-8] + gzip.compress(whole)[-8:])
    with pytest.raises(ValueError, match="damaged"):
        imread(path)


def test_repetition_time_is_no_slice_gap(tmp_path):
    image = nibabel.Nifti1Image(DATA[:, :, None], AFFINE)
    image.header.set_zooms((0.75, 0.5, 2, 2000))
    image.to_filename(path := tmp_path / "a.nii")
    scan = read_scan(path, axes="ZYX")
    assert (scan.spacing, scan.geometry["affine"]) == (None, None)


@pytest.mark.parametrize(
    ("affine", "stated", "unit"),
    [(None, None, None), (np.eye(4), None, None), (np.eye(4), "mm", "mm"), (AFFINE, "micron", "um")],
)
def test_a_bare_array_has_no_unit(tmp_path, affine, stated, unit):
    image = nibabel.Nifti1Image(DATA, affine)
    image.header.set_xyzt_units(stated)
    image.to_filename(path := tmp_path / "a.nii")
    assert read_scan(path).unit == unit


def test_an_sform_alone_gives_the_voxel_size(tmp_path):
    image = nibabel.Nifti1Image(DATA, None)
    image.header.set_sform(AFFINE, "scanner")
    image.to_filename(path := tmp_path / "a.nii")
    assert read_scan(path).spacing == (2, 0.5, 0.75)


@pytest.mark.parametrize(("axes", "shape"), [("YX", (6, 7)), ("ZYX", (5, 6, 7)), ("ZYXC", (5, 6, 7, 2))])
@pytest.mark.parametrize("affine", [None, AFFINE])
def test_a_scan_is_written_and_comes_back(tmp_path, axes, shape, affine):
    scan = Scan(blobs(shape), axes, (2, 0.5, 0.75)[-len(shape) :], "um", geometry={"affine": affine})
    write_image(path := tmp_path / "a.nii.gz", scan)
    back = read_scan(path)
    assert np.array_equal(back.pixels, scan.pixels)
    assert (back.axes, back.spacing, back.unit) == (axes, scan.spacing, "um")
    assert np.array_equal(back.geometry["affine"], affine)


def test_colour_space_and_label_intent_are_written(tmp_path):
    colours = blobs((5, 6, 7, 3), dtype=np.uint8)
    write_image(path := tmp_path / "a.nii.gz", Scan(colours, "ZYXC", rgb=True, geometry={"affine": AFFINE, "space": 4}))
    back = read_scan(path)
    assert np.array_equal(back.pixels, colours)
    assert (back.rgb, back.geometry["space"]) == (True, 4)
    write_image(path, Scan(DATA.astype(np.int64), "ZYX", geometry={"labels": True}))
    assert np.array_equal(imread(path), DATA)
    assert nibabel.load(path).header.get_intent()[0] == "label"
