"""Where each frame of a DICOM file lies, in the several ways that files say so."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset

_SAME_PLACE = 0.1  # of a pixel; scanners round the positions of repeats differently
_ROUNDING = 1e-3  # mm
_SAME_DIRECTION = 1e-3
_SYNTAXES = {  # by (implicit, little-endian), for files that do not name theirs
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_PIXEL_SIZES = (  # by functional group and name, the most telling first
    ("PixelMeasuresSequence", "PixelSpacing"),
    ("FramePixelDataPropertiesSequence", "ImagerPixelSpacing"),
    ("", "ImagePlanePixelSpacing"),
    ("", "NominalScannedPixelSpacing"),
)
_TISSUE, _M_MODE, _SPECTRUM = 1, 2, 3  # kinds of ultrasound region
_CENTIMETRES = 3  # among their units
_TIME_VECTORS = ("TimeSliceVector", "TimeSlotVector", "PhaseVector", "RRIntervalVector")
_VIEW_VECTORS = (
    "EnergyWindowVector",
    "DetectorVector",
    "AngularViewVector",
    "RotationVector",
    "FramePrimaryAngleVector",
)


class Plane(NamedTuple):
    """A slice's place in the patient, in mm. Each part is None where the file leaves it out."""

    position: np.ndarray | None
    directions: np.ndarray | None  # along a row, and down a column
    spacing: np.ndarray | None  # between rows, and between columns
    normal: np.ndarray

    @property
    def height(self) -> float:
        return 0.0 if self.position is None else float(self.position @ self.normal)


def open_dicom(path: Path) -> Dataset:
    """The file's tags. Its pixels are read when they are first used."""
    data = pydicom.dcmread(path, force=True, defer_size="16 kB")
    if not data.file_meta.get("TransferSyntaxUID"):
        implicit, little = data.original_encoding
        data.file_meta.TransferSyntaxUID = _SYNTAXES[bool(implicit), bool(little)]
    return data


def pixel_tag(data: Dataset) -> str | None:
    """The name of the tag that holds the file's picture, if it has one."""
    names = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
    return next((name for name in names if name in data and "Rows" in data), None)


def frame_count(data: Dataset) -> int:
    return int(data.get("NumberOfFrames") or 1)


def lookup(data: Dataset, group: str, name: str, frame: int = 0) -> Any:
    """An attribute of one frame. Enhanced files keep it in a functional group, the frame's own or a shared one."""
    own = data.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *(data.get("SharedFunctionalGroupsSequence") or [])):
        for item in (group and groups.get(group)) or []:
            if item.get(name) is not None:
                return item.get(name)
    return data.get(name)


def plane_of(data: Dataset, frame: int = 0) -> Plane:
    def numbers(group: str, name: str, count: int) -> np.ndarray | None:
        value = lookup(data, group, name, frame)
        for detector in (data.get("DetectorInformationSequence") or [])[:1]:  # nuclear medicine
            value = value or detector.get(name)
        return _numbers(value, count)

    position = numbers("PlanePositionSequence", "ImagePositionPatient", 3)
    directions = numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6)
    normal = np.zeros(3) if directions is None else np.cross(directions[:3], directions[3:])
    if np.linalg.norm(normal) < 0.5:  # some files give zeros for none
        directions, normal = None, np.array([0, 0, 1.0])
    normal /= np.linalg.norm(normal)
    if (offset := _offset(data, frame)) is not None:
        position = (np.zeros(3) if position is None else position) + offset * normal
    return Plane(position, directions, _pixel_size(data, frame), normal)


def _numbers(value: Any, count: int) -> np.ndarray | None:
    try:
        numbers = np.array(value, float).reshape(count)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _offset(data: Dataset, frame: int) -> float | None:
    """How far a frame lies from the file's one position, in files that list this."""
    for name in ("GridFrameOffsetVector", "SliceLocationVector"):  # radiotherapy doses, and secondary captures
        if (offsets := _numbers(data.get(name), frame_count(data))) is not None:
            return float(offsets[frame] - offsets[0])
    slices = _numbers(data.get("SliceVector"), frame_count(data))  # nuclear medicine, where the gap has a sign
    gap = data.get("SpacingBetweenSlices") or data.get("SliceThickness")
    return float((slices[frame] - slices.min()) * float(gap)) if slices is not None and gap else None


def _pixel_size(data: Dataset, frame: int) -> np.ndarray | None:
    for group, name in _PIXEL_SIZES:
        size = _numbers(lookup(data, group, name, frame), 2)
        if size is not None and size.min() > 0:
            return size
    return _ultrasound_size(data)


def _ultrasound_size(data: Dataset) -> np.ndarray | None:
    """The picture's one scale. It has none if its regions differ in zoom, or if one of them plots time."""
    sizes = set()
    for region in data.get("SequenceOfUltrasoundRegions") or []:
        kind, units = region.get("RegionSpatialFormat"), {region.get(f"PhysicalUnits{a}Direction") for a in "XY"}
        if kind in (_M_MODE, _SPECTRUM):
            return None
        if kind == _TISSUE and units == {_CENTIMETRES}:
            sizes.add(tuple(round(10 * abs(region.get(f"PhysicalDelta{axis}") or 0), 9) for axis in "YX"))
    return np.array(sizes.pop()) if len(sizes) == 1 and all(map(all, sizes)) else None


def frame_moment(data: Dataset, frame: int) -> tuple[int, ...]:
    """What orders the frames that share a position."""
    vectors = (_numbers(data.get(name), frame_count(data)) for name in (*_TIME_VECTORS, *_VIEW_VECTORS))
    indices = (
        lookup(data, "FrameContentSequence", name, frame) for name in ("TemporalPositionIndex", "DimensionIndexValues")
    )
    own = [int(each) for index in indices if index is not None for each in np.ravel(index)]
    return (*own, *(int(vector[frame]) for vector in vectors if vector is not None))


def frame_letter(data: Dataset) -> str:
    """What the frames differ in, other than position: "T" for time, "R" for another thing, or "Z" for nothing."""

    def varies(names: Iterable[str]) -> bool:
        return any(len(np.unique(data.get(name) or 0)) > 1 for name in names)

    kinds = set(np.ravel(data.get("ImageType") or ""))
    moments = {lookup(data, "FrameContentSequence", "TemporalPositionIndex", n) for n in range(frame_count(data))}
    timed = any(tag in data for tag in ("FrameTime", "FrameTimeVector", "CineRate"))
    if timed or len(moments) > 1 or varies(_TIME_VECTORS) or kinds & {"DYNAMIC", "GATED", "RECON GATED TOMO"}:
        return "T"
    projected = data.get("Modality") == "NM" and kinds & {"STATIC", "WHOLE BODY", "TOMO", "GATED TOMO"}
    return "R" if projected or varies(_VIEW_VECTORS) else "Z"


def parallel(a: Plane, b: Plane) -> bool:
    if a.directions is None or b.directions is None:
        return a.directions is b.directions
    return bool(np.abs(a.directions - b.directions).max() < _SAME_DIRECTION)


def places_of(planes: list[Plane]) -> np.ndarray:
    """Each plane's rank among the distinct heights, from 0."""
    heights = np.array([plane.height for plane in planes])
    order = np.argsort(heights)
    near = _ROUNDING if planes[0].spacing is None else _SAME_PLACE * planes[0].spacing.min()
    places = np.zeros(len(heights), int)
    places[order[1:]] = np.cumsum(np.diff(heights[order]) > near)
    return places


def evenly_spaced(heights: np.ndarray) -> bool:
    """Whether each of these rising heights lies within a tenth of a step of a grid."""
    grid = np.linspace(heights[0], heights[-1], len(heights))
    return len(heights) < 3 or bool(np.abs(heights - grid).max() <= 0.1 * (grid[1] - grid[0]))
