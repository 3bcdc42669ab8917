"""Segmentations are written by highdicom, and read back by SimpleITK (GDCM) and plain pydicom."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid
from pydicom.dataset import Dataset

import imgclust
from imgclust.cli.segment import main
from imgclust.io import dicom_seg, write_image
from tests.io.makers import OBLIQUE, PATIENT, write_dicom, write_series

LABELS = np.zeros((6, 21, 27), np.uint16)
LABELS[1:4, 3:9, 5:20], LABELS[2:6, 12:18, 2:7] = 5, 40
VOLUME = LABELS * 10 + 3
LINKS = {"StudyInstanceUID": "1.2.5", "FrameOfReferenceUID": "1.2.6"}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image("map.tif", LABELS)


def item(**tags):
    data = Dataset()
    data.update(tags)
    return data


def classic(**options):
    write_series(Path("ct"), VOLUME, **LINKS, **options)
    return "ct", {
        tuple(data.ImagePositionPatient): data.pixel_array for data in map(pydicom.dcmread, Path("ct").iterdir())
    }


def enhanced():
    order = [3, 0, 5, 1, 4, 2]
    normal = np.cross(*np.reshape(OBLIQUE, (2, 3)))
    places = [(2.5 * z * normal + [4, 5, 6]).round(4).tolist() for z in order]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.75], SliceThickness=2.5)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=list(OBLIQUE))],
    )
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=place)]) for place in places]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    write_dicom(
        "ct.dcm", VOLUME[order], SOPClassUID=uid.EnhancedCTImageStorage, SeriesInstanceUID="1.2.7", **groups, **LINKS
    )
    return "ct.dcm", dict(zip(map(tuple, places), VOLUME[order], strict=True))


@pytest.mark.parametrize(
    "make",
    [classic, enhanced, lambda: classic(tilt=0.3), lambda: classic(heights=[0, 1, 2, 3, 6.5, 10])],
    ids=["classic", "enhanced", "tilted", "uneven"],
)
def test_each_frame_lies_on_its_slice(make):
    name, slices = make()
    assert main([name, "--labels", "map.tif", "--dicom-seg", "-o", "out"]) == 0
    data = pydicom.dcmread("out/ct.seg.dcm")
    assert (data.PatientName, data.FrameOfReferenceUID, data.StudyInstanceUID) == (PATIENT, "1.2.6", "1.2.5")
    assert [each.SegmentLabel for each in data.SegmentSequence] == ["Region 5", "Region 40"]
    shared = data.SharedFunctionalGroupsSequence[0]
    assert shared.PixelMeasuresSequence[0].PixelSpacing == [0.5, 0.75]
    assert shared.PlaneOrientationSequence[0].ImageOrientationPatient == list(OBLIQUE)
    assert data.NumberOfFrames == 7
    for frame, groups in zip(data.pixel_array, data.PerFrameFunctionalGroupsSequence, strict=True):
        label = (5, 40)[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        assert np.array_equal(
            frame, slices[tuple(groups.PlanePositionSequence[0].ImagePositionPatient)] == 10 * label + 3
        )
    others = [path for path in Path("out").iterdir() if path.suffix != ".dcm"]
    assert not any(PATIENT.encode() in path.read_bytes() for path in others)


def test_simpleitk_lays_it_on_the_series():
    write_series(Path("ct"), np.pad(VOLUME, [(0, 0), (0, 3), (0, 5)]), **LINKS)  # GDCM unpacks only whole bytes a row
    write_image("map.tif", np.pad(LABELS == 40, [(0, 0), (0, 3), (0, 5)]).astype(np.uint8))
    assert main(["ct", "--labels", "map.tif", "--dicom-seg", "-o", "out"]) == 0
    series = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames("ct"))
    mask = SimpleITK.Resample(SimpleITK.ReadImage("out/ct.seg.dcm"), series, interpolator=SimpleITK.sitkNearestNeighbor)
    assert np.array_equal(SimpleITK.GetArrayFromImage(mask) > 0, SimpleITK.GetArrayFromImage(series) == 403)


def test_many_regions_make_a_label_map(monkeypatch):
    monkeypatch.setattr(dicom_seg, "MOST_BINARY", 1)
    name, slices = classic()
    assert main([name, "--labels", "map.tif", "--dicom-seg", "-o", "out"]) == 0
    data = pydicom.dcmread("out/ct.seg.dcm")
    assert (data.SegmentationType, data.NumberOfFrames) == ("LABELMAP", 5)
    for frame, groups in zip(data.pixel_array, data.PerFrameFunctionalGroupsSequence, strict=True):
        assert np.array_equal(
            np.take([3, 53, 403], frame), slices[tuple(groups.PlanePositionSequence[0].ImagePositionPatient)]
        )


@pytest.mark.parametrize("labels", [LABELS[2], 0 * LABELS[2]], ids=["two", "none"])
def test_a_radiograph(labels):
    tags = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        "SeriesInstanceUID": "1.2.7",
        "StudyInstanceUID": "1.2.5",
    }
    write_dicom("x.dcm", VOLUME[2], **tags)
    write_image("map.tif", labels)
    assert main(["x.dcm", "--labels", "map.tif", "--dicom-seg"]) == 0
    frames = pydicom.dcmread("x.seg.dcm").pixel_array.reshape(-1, *labels.shape)
    assert np.array_equal(frames.any(axis=0), imgclust.imread("x.labels.tif") > 0)


def test_what_cannot_have_one_is_told_why(capsys):
    write_series(Path("ct"), VOLUME)
    assert main(["ct", "--dicom-seg"]) == main(["map.tif", "--dicom-seg"]) == 1
    error = capsys.readouterr().err
    assert "by StudyInstanceUID, which these files lack" in error and "own DICOM files" in error


def test_an_anonymised_series_needs_no_frame_of_reference_and_its_name_is_not_printed(capsys):
    write_series(Path("ct"), VOLUME, StudyInstanceUID="1.2.5", PatientName="Case12")
    assert main(["ct", "--labels", "map.tif", "--dicom-seg", "-o", "out"]) == 0
    frames = pydicom.dcmread("out/ct.seg.dcm").PerFrameFunctionalGroupsSequence
    sources = {each.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID for each in frames}
    files = map(pydicom.dcmread, Path("ct").iterdir())
    assert sources == {data.SOPInstanceUID for data in files if data.pixel_array.max() > 3}
    assert "Case12" not in capsys.readouterr().err
