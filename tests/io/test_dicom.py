import gzip
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK

from imgclust import imread, read_scan
from imgclust.io.labels import write_labels
from tests.io.makers import OBLIQUE, PATIENT, blobs, item, write_dicom, write_series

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


def enhanced(path, pixels, heights, contents):
    own = [
        item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, z]), FrameContentSequence=item(**content))[0]
        for z, content in zip(heights, contents, strict=True)
    ]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
        PixelMeasuresSequence=item(PixelSpacing=[1, 1], SliceThickness=8),
    )
    return write_dicom(path, pixels, PerFrameFunctionalGroupsSequence=own, SharedFunctionalGroupsSequence=shared)


def test_enhanced_time_points_are_not_slices(tmp_path):
    path = enhanced(tmp_path / "a", VOLUME, [5] * 6, [{"TemporalPositionIndex": t} for t in (6, 5, 4, 3, 2, 1)])
    with pytest.raises(ValueError, match="it has 6 time points; give --axes ZYX"):
        imread(path)
    scan = read_scan(path, axes="ZYX")
    assert np.array_equal(scan.pixels, VOLUME[::-1])
    assert scan.spacing is None


@pytest.mark.parametrize("tag", ["TemporalPositionIndex", "DimensionIndexValues"])
def test_enhanced_repeats_of_a_volume_can_be_channels(tmp_path, tag):
    path = enhanced(tmp_path / "a", VOLUME, [0, 0, 2, 2, 4, 4], [{tag: n} for n in (1, 2, 2, 1, 1, 2)])
    with pytest.raises(ValueError, match=r"2 time points.*--axes CZYX"):
        imread(path)
    scan = read_scan(path, axes="CZYX")
    assert scan.spacing == (2, 1, 1)
    assert np.array_equal(scan.pixels, np.stack([VOLUME[[0, 3, 4]], VOLUME[[1, 2, 5]]], -1))


def nuclear(path, kind, **tags):
    detector = item(ImagePositionPatient=[-100, -120, 300], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    tags |= {"ImageType": ["ORIGINAL", "PRIMARY", kind, "EMISSION"], "DetectorInformationSequence": detector}
    return write_dicom(path, VOLUME, Modality="NM", PixelSpacing=[4, 4], **tags)


@pytest.mark.parametrize(
    ("kind", "tags"),
    [
        ("DYNAMIC", {"TimeSliceVector": [1, 2, 3, 4, 5, 6]}),
        ("GATED", {"TimeSlotVector": [1, 2, 3, 4, 5, 6]}),
        ("TOMO", {"AngularViewVector": [1, 2, 3, 4, 5, 6]}),
        ("WHOLE BODY", {"DetectorVector": [1, 2] * 3, "EnergyWindowVector": [1, 1, 2, 2, 3, 3]}),
        ("RECON GATED TOMO", {"TimeSlotVector": [1, 1, 1, 2, 2, 2], "SliceVector": [1, 2, 3] * 2}),
    ],
)
def test_nuclear_medicine_frames_are_slices_only_if_they_say_so(tmp_path, kind, tags):
    with pytest.raises(ValueError, match="time points"):
        imread(nuclear(tmp_path / "a", kind, SpacingBetweenSlices=4, **tags))


@pytest.mark.parametrize("gap", [4, -4])
def test_spect_lies_in_patient_coordinates(tmp_path, gap):
    scan = read_scan(nuclear(tmp_path / "a", "RECON TOMO", SliceVector=[1, 2, 3, 4, 5, 6], SpacingBetweenSlices=gap))
    assert scan.spacing == (4, 4, 4)
    for index, (_, frame) in enumerate(scan.geometry["frames"]):
        assert np.array_equal(scan.pixels[index], VOLUME[frame])
        assert scan.geometry["affine"] @ [0, 0, index, 1] == pytest.approx([100, 120, 300 + gap * frame, 1])


def test_frames_with_no_gap_have_no_volume(tmp_path):
    scan = read_scan(write_dicom(tmp_path / "a", VOLUME, PixelSpacing=[0.5, 0.5]))
    assert (scan.axes, scan.spacing, scan.unit, scan.geometry["oriented"]) == ("ZYX", None, None, False)


@pytest.mark.parametrize("tag", ["ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing"])
def test_other_pixel_sizes(tmp_path, tag):
    scan = read_scan(write_dicom(tmp_path / "a", VOLUME[0], PixelSpacing=[0, 0], **{tag: [0.4, 0.2]}))
    assert (scan.spacing, scan.unit) == ((0.4, 0.2), "mm")


@pytest.mark.parametrize(
    ("regions", "spacing"),
    [
        ([(1, 3, 0.02)], (0.1, 0.2)),
        ([(1, 3, 0.02), (1, 3, 0.02), (4, 4, 0.5)], (0.1, 0.2)),
        ([(1, 3, 0.02), (1, 3, 0.04)], None),
        ([(1, 3, 0.02), (3, 4, 0.5)], None),
        ([(1, 0, 0.02)], None),
    ],
)
def test_ultrasound_has_a_pixel_size_if_its_regions_agree(tmp_path, regions, spacing):
    items = [
        item(
            RegionSpatialFormat=kind,
            PhysicalUnitsXDirection=unit,
            PhysicalUnitsYDirection=unit,
            PhysicalDeltaX=step,
            PhysicalDeltaY=step / 2,
        )[0]
        for kind, unit, step in regions
    ]
    assert read_scan(write_dicom(tmp_path / "a", VOLUME[0], SequenceOfUltrasoundRegions=items)).spacing == spacing


def test_float_padding(tmp_path):
    pixels = VOLUME[0].astype(np.float32)
    pixels[:2] = [[-99.5], [-90]]
    path = write_dicom(tmp_path / "a", pixels, FloatPixelPaddingValue=-99.5, FloatPixelPaddingRangeLimit=-80.0)
    assert np.array_equal(read_scan(path).padding, pixels < 0)


@pytest.mark.parametrize(
    "name", ["JPGExtended", "SC_rgb_jpeg_dcmtk", "MR_small_jpeg_ls_lossless", "MR_small_jp2klossless"]
)
def test_half_a_compressed_frame_is_damage(tmp_path, name):
    data = pydicom.dcmread(SHIPPED / f"{name}.dcm")
    (frame,) = pydicom.encaps.generate_frames(data.PixelData, number_of_frames=1)
    data.PixelData = pydicom.encaps.encapsulate([frame[: len(frame) // 4 * 2]])
    data.save_as(tmp_path / "a")
    with pytest.raises(ValueError, match="damaged"):
        imread(tmp_path / "a")
