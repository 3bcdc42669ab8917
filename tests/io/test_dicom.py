import gzip
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom.dataset import Dataset

from imgclust import imread, read_scan
from imgclust.io.labels import write_labels
from imgclust.io.series import group_series
from tests.io.makers import OBLIQUE, PATIENT, blobs, write_dicom, write_series

SHIPPED = Path(pydicom.__file__).parent / "data" / "test_files"
VOLUME = blobs((6, 14, 18))
pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")


@pytest.mark.parametrize("name", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"])
def test_lossless_syntaxes_agree(name):
    assert np.array_equal(imread(SHIPPED / f"MR_small_{name}.dcm"), imread(SHIPPED / "MR_small.dcm"))


@pytest.mark.parametrize("name", ["CT_small", "693_J2KI", "JPGExtended", "SC_rgb_jpeg_gdcm", "examples_jpeg2k"])
def test_values_agree_with_simpleitk(name):
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(SHIPPED / f"{name}.dcm"))[0]
    assert np.abs(imread(SHIPPED / f"{name}.dcm") - theirs.astype(int)).max() <= (name == "JPGExtended")


@pytest.mark.parametrize("padding", [-2000, 63536])
def test_rescale_and_padding(tmp_path, padding):
    stored = VOLUME[0].astype(np.int16)
    stored[0] = -2000
    scan = read_scan(
        write_dicom(tmp_path / "a", stored, RescaleSlope=2, RescaleIntercept=-1024, PixelPaddingValue=padding)
    )
    assert scan.pixels.dtype == np.int16
    assert np.array_equal(scan.pixels, 2 * stored - 1024)
    assert np.array_equal(scan.padding, stored == -2000)


def test_rescale_widens_rather_than_wraps(tmp_path):
    stored = np.array([[0, 65535]], np.uint16)
    assert imread(write_dicom(tmp_path / "a", stored, RescaleSlope=1, RescaleIntercept=-1024)).tolist() == [
        [-1024, 64511]
    ]


def test_monochrome1_keeps_its_values(tmp_path):
    scan = read_scan(write_dicom(tmp_path / "a", VOLUME[0], "MONOCHROME1"))
    assert scan.inverted
    assert np.array_equal(scan.pixels, VOLUME[0])


def test_a_file_with_no_preamble(tmp_path):
    data = pydicom.dcmread(write_dicom(tmp_path / "a", VOLUME[0]))
    del data.file_meta
    data.preamble = None
    data.save_as(tmp_path / "bare", implicit_vr=False, little_endian=True)
    assert np.array_equal(imread(tmp_path / "bare"), VOLUME[0])


@pytest.mark.parametrize("directions", [OBLIQUE, (1, 0, 0, 0, 1, 0), (0, 1, 0, 0, 0, -1)])
def test_series_geometry_agrees_with_simpleitk(tmp_path, directions):
    scan = read_scan(folder := write_series(tmp_path / "ct", VOLUME, directions=directions))
    assert np.array_equal(scan.pixels, VOLUME)
    assert scan.spacing == pytest.approx((2.5, 0.5, 0.75))
    write_labels(out := tmp_path / "out.nii.gz", scan.pixels, scan)
    ours = SimpleITK.ReadImage(out)
    theirs = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    for part in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(ours, part)() == pytest.approx(getattr(theirs, part)(), abs=1e-4)
    assert np.array_equal(SimpleITK.GetArrayFromImage(ours), SimpleITK.GetArrayFromImage(theirs))
    assert PATIENT.encode() not in gzip.decompress(out.read_bytes())


def test_a_tilted_gantry_shears_the_sform(tmp_path):
    scan = read_scan(write_series(tmp_path / "ct", VOLUME, directions=(1, 0, 0, 0, 1, 0), tilt=0.2))
    assert scan.spacing[0] == pytest.approx(2.5)
    write_labels(out := tmp_path / "out.nii.gz", scan.pixels, scan)
    assert nibabel.load(out).affine @ [0, 0, 4, 1] == pytest.approx([20, -33, 17, 1])
    assert SimpleITK.ReadImage(out).GetSize() == VOLUME.shape[::-1]


def test_series_are_never_mixed(tmp_path):
    write_series(tmp_path, VOLUME, 1)
    write_series(tmp_path, VOLUME + 1, 2)
    with pytest.raises(ValueError, match="2 separate images"):
        imread(tmp_path)
    first, second = group_series(sorted(tmp_path.iterdir()))
    assert np.array_equal(imread(first.paths), VOLUME)
    assert np.array_equal(imread(second.paths), VOLUME + 1)


def test_echoes_come_apart_and_plain_copies_are_refused(tmp_path):
    for echo in (1, 2):
        write_series(tmp_path / "echoes", VOLUME, prefix=str(echo), EchoNumbers=echo)
        write_series(tmp_path / "copies", VOLUME, prefix=str(echo))
    assert [series.frames for series in group_series((tmp_path / "echoes").iterdir())] == [6, 6]
    with pytest.raises(ValueError, match="12 slices lie at 6 positions"):
        imread(tmp_path / "copies")


def test_a_missing_slice_is_refused(tmp_path):
    write_series(tmp_path, VOLUME, heights=[0, 2, 4, 8, 10, 12])
    with pytest.raises(ValueError, match="unevenly spaced, 2 to 4 mm"):
        imread(tmp_path)
    assert np.array_equal(imread(tmp_path, axes="ZYX"), VOLUME)


def item(**tags):
    data = Dataset()
    data.update(tags)
    return [data]


def test_enhanced_frames_are_sorted_and_rescaled_one_by_one(tmp_path):
    own = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, -3 * frame]),
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-frame),
        )[0]
        for frame in range(6)
    ]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.25]),
    )
    path = write_dicom(
        tmp_path / "a", VOLUME, PerFrameFunctionalGroupsSequence=own, SharedFunctionalGroupsSequence=shared
    )
    scan = read_scan(path)
    assert scan.spacing == (3, 0.5, 0.25)
    assert np.array_equal(scan.pixels, (VOLUME - np.arange(6)[:, None, None])[::-1])


@pytest.mark.parametrize(
    ("name", "cause"), [("examples_ybr_color", "30 time points"), ("rtplan", "no image"), ("MR_truncated", "damaged")]
)
def test_refusals_name_the_cause(name, cause):
    with pytest.raises(ValueError, match=f"{name}.dcm: .*{cause}"):
        imread(SHIPPED / f"{name}.dcm")
