"""Labels as a DICOM Segmentation, through highdicom. Unlike our other outputs, it names the patient, as it must."""

import warnings
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes

from imgclust import __version__
from imgclust.io.dicom_frames import frame_count, lookup, open_dicom, plane_of
from imgclust.regions.labelmap import dense_labels, look_up
from imgclust.regions.overlay import COLORS, choose_colors
from imgclust.scan import Scan

# All viewers open BINARY, but it stores a frame for each slice of each segment. LABELMAP is newer, and stores one.
MOST_BINARY, MOST_SEGMENTS = 255, 65535
SERIES_OFFSET = 1000  # from the source's series number
# The standard wants these present, even if empty, but anonymisers delete them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_LINKS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")


def check_source(scan: Scan) -> None:
    """Refuse a scan that no viewer could lay a segmentation on."""
    frames = scan.geometry.get("frames")
    if not frames or not frames[0][0].is_file():
        raise ValueError("--dicom-seg refers to the scan's own DICOM files, and this input is none")
    data = open_dicom(frames[0][0])
    if "Z" in scan.axes and not _is_placed(data):
        raise ValueError("--dicom-seg needs each slice's position and orientation, which these files lack")
    for tag in _LINKS:
        if not data.get(tag):
            raise ValueError(f"--dicom-seg finds its scan by {tag}, which these files lack; was it anonymised away?")


def _is_placed(data: Dataset) -> bool:
    return all(part is not None for part in plane_of(data))


def write_dicom_seg(path: Path, labels: np.ndarray, scan: Scan) -> None:
    """Segments count from 1, as the standard asks. Each is named by its region's label."""
    index, names = dense_labels(labels.reshape(-1, *labels.shape[-2:]))
    used = np.flatnonzero(np.bincount(index.ravel())[1:]) + 1
    if len(used) > MOST_SEGMENTS:
        raise ValueError(f"DICOM holds at most {MOST_SEGMENTS:,} segments, not {len(used):,}; try --min-size")
    colours = COLORS.reshape(-1, 3)[choose_colors(index, names)]
    segments = [_describe(n, f"Region {names[each]}", colours[each]) for n, each in enumerate(used, 1)]
    sources, planes = _by_source_frame(look_up(used, np.arange(1, len(used) + 1, dtype=np.uint16), index), scan)
    warnings.filterwarnings("ignore", "(?s)The string .* person name")  # it would print the patient's
    binary = len(used) <= MOST_BINARY
    try:
        segmentation = highdicom.seg.Segmentation(
            sources,
            planes,
            "BINARY" if binary else "LABELMAP",
            segments or [_describe(1, "No regions", colours[0])],
            series_instance_uid=highdicom.UID(),
            series_number=(int(sources[0].get("SeriesNumber") or 0) + SERIES_OFFSET) % 2**31,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="imgclust",
            manufacturer_model_name="segment",
            software_versions=__version__,
            device_serial_number="0",
            series_description="imgclust regions, for research only",
            content_label="REGIONS",
            transfer_syntax_uid=uid.ExplicitVRLittleEndian if binary else uid.RLELossless,
            omit_empty_frames=bool(segments),
        )
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"these DICOM files lack what --dicom-seg needs ({error})") from error
    segmentation.save_as(path)


def _by_source_frame(slices: np.ndarray, scan: Scan) -> tuple[list[Dataset], np.ndarray]:
    """The source files' tags, and a plane for each of their frames, in the files' own order."""
    frames = scan.geometry["frames"]
    sources: dict[Path, Any] = {path: open_dicom(path) for path in dict.fromkeys(path for path, _ in frames)}
    for data in sources.values():
        for tag in _MAY_BE_EMPTY:
            data.setdefault(tag, None)
        if _is_placed(data) and not data.get("FrameOfReferenceUID"):  # viewers then match by the slices' own UIDs
            data.FrameOfReferenceUID = uid.generate_uid(entropy_srcs=[data.SeriesInstanceUID])
        if "PixelSpacing" in data and not lookup(data, "PixelMeasuresSequence", "SliceThickness"):
            data.SliceThickness = f"{np.linalg.norm(scan.geometry['affine'][:3, 2]):.8g}"  # a segmentation must have it
    if len(sources) > 1:
        return list(sources.values()), slices
    (data,) = sources.values()
    planes = np.zeros((frame_count(data), *slices.shape[1:]), slices.dtype)
    planes[[number for _, number in frames]] = slices
    return [data], planes


def _describe(number: int, name: str, colour: np.ndarray) -> Any:
    return highdicom.seg.SegmentDescription(
        number,
        name,
        segmented_property_category=codes.SCT.Tissue,
        segmented_property_type=codes.SCT.Tissue,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "imgclust", codes.cid7162.ArtificialIntelligence, __version__
        ),
        display_color=highdicom.color.CIELabColor.from_rgb(*colour.tolist()),
    )
