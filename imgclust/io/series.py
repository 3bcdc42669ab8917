"""Which DICOM files belong together, and where their slices lie."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.dataset import Dataset

# What tells apart the volumes of a series that visits each position more than once.
_REPEAT_TAGS = ("ImageType", "EchoNumbers", "TemporalPositionIdentifier", "DiffusionBValue", "AcquisitionNumber")
_SAME_PLACE = 1e-3  # mm
_SAME_DIRECTION = 1e-3


class Plane(NamedTuple):
    """A slice's place in the patient, in mm. Each part is None where the file leaves it out."""

    position: np.ndarray | None
    directions: np.ndarray | None  # along a row, and down a column
    spacing: np.ndarray | None  # between rows, and between columns

    @property
    def normal(self) -> np.ndarray:
        return np.array([0, 0, 1.0]) if self.directions is None else np.cross(*self.directions.reshape(2, 3))

    @property
    def height(self) -> float:
        return 0.0 if self.position is None else float(self.position @ self.normal)


class Series(NamedTuple):
    """The files of one image."""

    paths: tuple[Path, ...]
    number: int | None
    frames: int


class _Header(NamedTuple):
    path: Path
    plane: Plane
    number: int | None
    repeat: tuple[str, ...]


def lookup(data: Dataset, group: str, name: str, frame: int = 0) -> Any:
    """An attribute of one frame. Enhanced files keep it in a functional group, the frame's own or a shared one."""
    own = data.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *(data.get("SharedFunctionalGroupsSequence") or [])):
        for item in groups.get(group) or []:
            if item.get(name) is not None:
                return item.get(name)
    return data.get(name)


def plane_of(data: Dataset, frame: int = 0) -> Plane:
    def numbers(value: Any, count: int) -> np.ndarray | None:
        return (
            np.array(value, float) if np.size(value) == count and np.all(np.isfinite(np.array(value, float))) else None
        )

    spacing = lookup(data, "PixelMeasuresSequence", "PixelSpacing", frame) or data.get("ImagerPixelSpacing")
    plane = Plane(
        numbers(lookup(data, "PlanePositionSequence", "ImagePositionPatient", frame), 3),
        numbers(lookup(data, "PlaneOrientationSequence", "ImageOrientationPatient", frame), 6),
        numbers(spacing, 2),
    )
    offsets = numbers(data.get("GridFrameOffsetVector"), frame_count(data))  # radiotherapy doses
    if offsets is not None and plane.position is not None and frame:
        return plane._replace(position=plane.position + (offsets[frame] - offsets[0]) * plane.normal)
    return plane


def frame_count(data: Dataset) -> int:
    return int(data.get("NumberOfFrames") or 1)


def parallel(a: Plane, b: Plane) -> bool:
    if a.directions is None or b.directions is None:
        return a.directions is b.directions
    return bool(np.abs(a.directions - b.directions).max() < _SAME_DIRECTION)


def place_count(planes: Iterable[Plane]) -> int:
    return 1 + int(np.sum(np.diff(sorted(plane.height for plane in planes)) > _SAME_PLACE))


def group_series(paths: Iterable[Path]) -> list[Series]:
    """Sort files into images. One that holds no picture has 0 frames; a damaged one stands alone."""
    found = []
    stacks: dict[tuple[str, ...], list[list[_Header]]] = defaultdict(list)
    for path in paths:
        try:
            data = pydicom.dcmread(path, stop_before_pixels=True, force=True)
            plane, frames = plane_of(data), frame_count(data)
            number = None if data.get("SeriesNumber") is None else int(data.SeriesNumber)
            kind = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID")
            if "Rows" not in data and ("Image" not in kind.name if kind else not data.preamble):
                frames = 0
            key = tuple(str(data.get(tag)) for tag in ("SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel"))
            header = _Header(path, plane, number, tuple(str(data.get(tag)) for tag in _REPEAT_TAGS))
        except Exception:  # reading it will say what is wrong
            found.append(Series((path,), None, 1))
            continue
        if frames != 1 or plane.position is None or not data.get("SeriesInstanceUID"):
            found.append(Series((path,), number, frames))
            continue
        alike = stacks[*key, str(None if plane.spacing is None else plane.spacing.round(4))]
        stack = next((each for each in alike if parallel(each[0].plane, plane)), None)
        if stack is None:
            alike.append(stack := [])
        stack.append(header)
    for alike in stacks.values():
        for volume in (volume for stack in alike for volume in _split_repeats(stack)):
            found.append(Series(tuple(header.path for header in volume), volume[0].number, len(volume)))
    return sorted(found, key=lambda series: series.paths)


def _split_repeats(stack: list[_Header], tag: int = 0) -> list[list[_Header]]:
    places = place_count(header.plane for header in stack)
    if places == 1:
        return [[header] for header in stack]
    if places == len(stack) or tag == len(_REPEAT_TAGS):
        return [stack]
    parts = defaultdict(list)
    for header in stack:
        parts[header.repeat[tag]].append(header)
    if any(place_count(header.plane for header in part) < places for part in parts.values()):
        return _split_repeats(stack, tag + 1)  # this tag changes along the volume, not between volumes
    return [volume for part in parts.values() for volume in _split_repeats(part, tag + 1)]
