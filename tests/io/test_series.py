"""Which DICOM files make a volume."""

import shutil
from argparse import Namespace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid

from imgclust import imread, read_scan
from imgclust.cli.inputs import find_images
from imgclust.io.labels import write_labels
from tests.io.makers import blobs, write_series

VOLUME = blobs((6, 14, 18))
pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")


def inputs(*paths):
    return find_images(list(map(str, paths)), Namespace(skip_existing=False))


def assert_images(folder, *expected):
    found = [imread(source.slices or source.path).tolist() for source in inputs(folder)]
    assert sorted(found, key=str) == sorted((each.tolist() for each in expected), key=str)


@pytest.mark.parametrize("tags", [{}, {"SeriesInstanceUID": ""}])
def test_series_stack_and_are_never_mixed(tmp_path, tags):
    write_series(tmp_path, VOLUME, 1, **tags)
    write_series(tmp_path, VOLUME + 1, 2, **tags)
    with pytest.raises(ValueError, match="2 separate images"):
        imread(tmp_path)
    assert_images(tmp_path, VOLUME, VOLUME + 1)


@pytest.mark.parametrize(
    "tag", ["EchoNumbers", "EchoTime", "InversionTime", "DiffusionBValue", "AcquisitionNumber", "TriggerTime"]
)
def test_repeats_come_apart(tmp_path, tag):
    for n in (1, 2, 3):
        write_series(tmp_path, VOLUME + n, prefix=str(n), **{tag: 5 * n})
    assert_images(tmp_path, VOLUME + 1, VOLUME + 2, VOLUME + 3)


def test_a_clock_that_runs_along_each_volume_still_sorts_them(tmp_path):
    write_series(tmp_path, VOLUME, prefix="b", TriggerTime=lambda z: 95 + z)
    write_series(tmp_path, VOLUME + 1, prefix="a", TriggerTime=lambda z: 150 - z)
    assert_images(tmp_path, VOLUME, VOLUME + 1)
    (tmp_path / "bS1I3").unlink()
    with pytest.raises(ValueError, match="11 slices lie at 6 positions"):
        imread(tmp_path)


def test_a_copy_counts_once(tmp_path):
    write_series(tmp_path, VOLUME)
    shutil.copy(tmp_path / "S1I2", tmp_path / "S1I2 (1)")
    assert np.array_equal(imread(tmp_path), VOLUME)
    assert_images(tmp_path, VOLUME)


@pytest.mark.parametrize("axes", [None, "ZYX"])
def test_repeats_that_nothing_sorts_are_refused(tmp_path, axes):
    for n in (1, 2):
        write_series(tmp_path, VOLUME + n, prefix=str(n))
    with pytest.raises(ValueError, match=r"12 slices lie at 6 positions.*folder of its own"):
        imread(tmp_path, axes=axes)


@pytest.mark.parametrize("start", [7.5, 8, 12.5])
def test_overlapping_acquisitions_come_apart(tmp_path, start):
    write_series(tmp_path, VOLUME, prefix="a", AcquisitionNumber=1)
    write_series(tmp_path, VOLUME + 1, prefix="b", heights=start + 2.5 * np.arange(6), AcquisitionNumber=2)
    assert_images(tmp_path, VOLUME, VOLUME + 1)


@pytest.mark.parametrize("shift", [0.01, 0.4])
def test_repeats_that_lie_a_little_apart_are_no_uneven_volume(tmp_path, shift):
    write_series(tmp_path, VOLUME, prefix="a", EchoTime=10)
    write_series(tmp_path, VOLUME + 1, prefix="b", heights=shift + 2.5 * np.arange(6), EchoTime=80)
    assert_images(tmp_path, VOLUME, VOLUME + 1)


@pytest.mark.parametrize("acquisition", [lambda z: z % 2, lambda z: z // 3, lambda z: z])
def test_acquisitions_that_fill_one_grid_stay_together(tmp_path, acquisition):
    assert np.array_equal(imread(write_series(tmp_path, VOLUME, AcquisitionNumber=acquisition)), VOLUME)


@pytest.mark.parametrize("height", [5, 6, -40])
def test_a_localiser_in_the_plane_stands_alone(tmp_path, height):
    write_series(tmp_path, VOLUME, ImageType=["ORIGINAL", "PRIMARY", "AXIAL"])
    write_series(tmp_path, VOLUME[:1] + 1, prefix="L", heights=[height], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    assert_images(tmp_path, VOLUME, VOLUME[0] + 1)


@pytest.mark.parametrize("tilt", [0, 0.3])
def test_uneven_slices_keep_their_true_positions(tmp_path, tilt):
    heights = (0, 2.5, 5, 10, 15, 20)
    scan = read_scan(write_series(tmp_path / "ct", VOLUME, heights=heights, tilt=tilt))
    assert np.array_equal(scan.pixels, VOLUME)
    assert scan.positions == pytest.approx(heights, abs=1e-5)
    assert scan.depths == pytest.approx([2.5, 2.5, 3.75, 5, 5, 5], abs=1e-5)
    write_labels(out := tmp_path / "out.nii.gz", scan.pixels, scan)
    write_labels(again := tmp_path / "again.nii.gz", scan.pixels, read_scan(out))
    assert read_scan(again).positions == pytest.approx(heights, abs=1e-4)
    nibabel.load(out).slicer[:, :, ::-1].to_filename(flipped := tmp_path / "flipped.nii")
    assert read_scan(flipped).positions is None


@pytest.mark.parametrize("numbers", [{}, {"InstanceNumber": lambda z: 20 - (0, 1, 2, 4, 5, 6)[z]}])
def test_a_missing_slice_is_refused_with_advice_that_works(tmp_path, numbers):
    write_series(tmp_path, VOLUME, heights=[0, 2, 4, 8, 10, 12], **numbers)
    with pytest.raises(ValueError, match=r"unevenly spaced, 2 to 4 mm.*--axes ZYX"):
        imread(tmp_path)
    scan = read_scan(tmp_path, axes="ZYX")
    assert np.array_equal(scan.pixels, VOLUME)
    assert scan.positions == pytest.approx([0, 2, 4, 8, 10, 12])


def test_a_wide_gap_between_consecutive_slices_is_no_loss(tmp_path):
    write_series(tmp_path, VOLUME, heights=[0, 2, 4, 8, 10, 12], InstanceNumber=lambda z: z + 1)
    assert read_scan(tmp_path).positions == pytest.approx([0, 2, 4, 8, 10, 12])


@pytest.mark.parametrize("compressed", [False, True])
def test_a_slice_cut_anywhere_never_leaves_a_shorter_volume(tmp_path, compressed):
    write_series(tmp_path, VOLUME[:3])
    last = read_scan(tmp_path).geometry["frames"][-1][0]
    if compressed:
        data = pydicom.dcmread(last)
        data.compress(uid.RLELossless)
        data.save_as(last)
    whole = last.read_bytes()
    for damaged in [bytes(len(whole)), *(whole[:size] for size in range(0, len(whole) - 8, 11))]:
        last.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"the slice {last.name} .*damaged"):
            imread(tmp_path)
        for (source,) in (inputs(tmp_path), inputs(*tmp_path.iterdir())):
            assert last.name in source.problem if source.problem else last in source.slices


def test_other_files_beside_a_series_do_no_harm(tmp_path):
    write_series(tmp_path, VOLUME)
    (tmp_path / "notes.txt").touch()
    shipped = Path(pydicom.__file__).parent / "data" / "test_files"
    shutil.copy(shipped / "rtplan.dcm", tmp_path)
    shutil.copy(shipped / "dicomdirtests" / "DICOMDIR", tmp_path)
    assert np.array_equal(imread(tmp_path), VOLUME)
    assert_images(tmp_path, VOLUME)


def test_a_dicomdir_stands_for_the_files_that_it_lists(tmp_path):
    from pydicom.fileset import FileSet

    disc = FileSet()
    study = {"StudyInstanceUID": "1.2", "StudyID": "1", "StudyDate": "20200101", "StudyTime": "120000"}
    for path in write_series(tmp_path / "loose", VOLUME, **study).iterdir():
        disc.add(path)
    disc.write(folder := tmp_path / "disc")
    assert np.array_equal(imread(folder), VOLUME)
    assert np.array_equal(imread(folder / "DICOMDIR"), VOLUME)
    assert [(source.name, len(source.slices)) for source in inputs(folder)] == [("disc", 6)]
