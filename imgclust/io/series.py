"""Which DICOM files belong together."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset

from imgclust.io.dicom_frames import (
    Plane,
    evenly_spaced,
    frame_count,
    open_dicom,
    parallel,
    pixel_tag,
    places_of,
    plane_of,
)

# What tells apart the volumes of a series that visits a position more than once.
_REPEAT_TAGS = (
    *("ImageType", "EchoNumbers", "EchoTime", "TemporalPositionIdentifier", "DiffusionBValue"),
    *("DiffusionGradientOrientation", "InversionTime", "FlipAngle", "ConvolutionKernel", "KVP"),
    *("AcquisitionNumber", "TriggerTime", "FrameReferenceTime", "AcquisitionTime"),
)
# What stands in for a SeriesInstanceUID that an anonymiser has blanked.
_SERIES_TAGS = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "Modality", "SeriesNumber", "SeriesDescription")


class Series(NamedTuple):
    """The files of one image."""

    paths: tuple[Path, ...]
    number: int | None
    frames: int  # 0 for an index, a report or the like
    problem: str | None = None  # why it may not be whole


class _Slice(NamedTuple):
    path: Path
    plane: Plane
    series: str
    number: int | None
    tags: dict[str, Any]  # _REPEAT_TAGS


def with_listed(paths: Iterable[Path]) -> list[Path]:
    """The files, with each DICOMDIR replaced by the files that it lists, as far as they are there."""
    found: list[Path] = []
    for path in paths:
        found += (_listed(path) if path.name.upper().partition(".")[0] == "DICOMDIR" else []) or [path]
    return list(dict.fromkeys(found))


def _listed(index: Path) -> list[Path]:
    found = []
    with suppress(Exception):  # reading it will say what is wrong
        for record in open_dicom(index).DirectoryRecordSequence:
            name = "/".join(np.ravel(record.get("ReferencedFileID") or ""))
            if not Path(name).anchor and ".." not in Path(name).parts:
                # Linux shows a disc's names in lower case.
                found += [path for path in (index.parent / name, index.parent / name.lower()) if path.is_file()][:1]
    return found


def named_alike(slices: Iterable[Path], others: Iterable[Path]) -> list[Path]:
    """Those of the other files that are named like a slice. Nothing else is left of one that is empty or zeroed."""

    def pattern(path: Path) -> str:
        return re.sub(r"[\da-f.]*\d[\da-f]*", "0", path.name.lower())

    patterns = set(map(pattern, slices))
    return [path for path in others if path.suffix.lower() in (".dcm", ".ima") or pattern(path) in patterns]


def group_series(paths: Iterable[Path], opened: Callable[[Path], Dataset] = open_dicom) -> list[Series]:
    """Sort files into images. A damaged file spoils each volume that it may belong to, or else stands alone."""
    found, damaged = [], {}
    stacks: dict[tuple[Any, ...], list[list[_Slice]]] = defaultdict(list)
    for path in paths:
        series = ""
        try:
            data = opened(path)
            series = str(data.get("SeriesInstanceUID") or "")
            if not pixel_tag(data):
                if _is_meant_as_image(data):
                    damaged[path] = series
                else:
                    found.append(Series((path,), None, 0))
                continue
            number = None if data.get("SeriesNumber") in (None, "") else int(data.SeriesNumber)
            one = _Slice(path, plane_of(data), series, number, {tag: data.get(tag) for tag in _REPEAT_TAGS})
            if frame_count(data) != 1 or one.plane.position is None:
                found.append(Series((path,), number, frame_count(data)))
                continue
            alike = stacks[_stack_key(data, one)]
        except Exception:
            damaged[path] = series
            continue
        stack = next((each for each in alike if parallel(each[0].plane, one.plane)), None)
        if stack is None:
            alike.append(stack := [])
        stack.append(one)

    claimed = set()
    for stack in (stack for alike in stacks.values() for stack in alike):
        # A cut file has only the start of its series' name, or none of it.
        lost = [path for path, start in damaged.items() if stack[0].series.startswith(start)]
        lost = [path for path in lost if len(stack) > 1 and path.parent == stack[0].path.parent]
        claimed |= set(lost)
        problem = f"the slice {lost[0].name} is empty or damaged; replace or remove it" if lost else None
        for volume in _volumes(_without_copies(stack), _REPEAT_TAGS):
            found.append(Series(tuple(one.path for one in volume), volume[0].number, len(volume), problem))
    found += [Series((path,), None, 1) for path in damaged if path not in claimed]
    return sorted(found, key=lambda series: series.paths)


def _is_meant_as_image(data: Dataset) -> bool:
    if data.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        return False
    # The instance follows the class, so with it the class's name is known to be whole.
    return "SOPInstanceUID" not in data or "Image" in uid.UID(data.get("SOPClassUID") or "").name


def _stack_key(data: Dataset, one: _Slice) -> tuple[Any, ...]:
    series = one.series or tuple(str(data.get(tag)) for tag in _SERIES_TAGS)
    spacing = None if one.plane.spacing is None else tuple(one.plane.spacing.round(4))
    localiser = "LOCALIZER" in (one.tags["ImageType"] or ())
    return series, data.Rows, data.Columns, data.get("SamplesPerPixel"), spacing, localiser


def _without_copies(stack: list[_Slice]) -> list[_Slice]:
    """A file that was exported twice counts once."""
    places = places_of([one.plane for one in stack])
    if places.max() in (0, len(stack) - 1):
        return stack
    twins = defaultdict(list)
    for place, one in zip(places, stack, strict=True):
        twins[place, str(one.tags)].append(one)
    kept: list[_Slice] = []
    for alike in twins.values():
        kept += {_digest(one.path): one for one in alike[::-1]}.values() if len(alike) > 1 else alike
    return sorted(kept, key=lambda one: one.path)


def _digest(path: Path) -> bytes:
    data = open_dicom(path)
    scaling = f"{data.get('RescaleSlope')} {data.get('RescaleIntercept')}".encode()
    return hashlib.sha256(scaling + (data.get(str(pixel_tag(data))) or b"")).digest()


def _volumes(stack: list[_Slice], tags: tuple[str, ...]) -> list[list[_Slice]]:
    """Parallel slices, split so that each volume visits a position once, as far as the tags allow."""
    place = dict(zip((one.path for one in stack), places_of([one.plane for one in stack]).tolist(), strict=True))

    def visited(part: list[_Slice]) -> set[int]:
        return {place[one.path] for one in part}

    count = len(visited(stack))
    if count == 1:
        return [[one] for one in stack]
    if count == len(stack):
        return _overlapping(stack, tags)
    for index, tag in enumerate(tags):
        parts = _by_tag(stack, tag)
        if sum(len(visited(part)) for part in parts) == count:
            continue  # it tells apart no two slices at one position
        # A clock also runs along each volume, so a volume may be made of several parts.
        passes: list[tuple[set[int], list[_Slice]]] = []
        for part in parts:
            own = visited(part)
            if not (room := next((each for each in passes if own.isdisjoint(each[0])), None)):
                passes.append(room := (set(), []))
            room[0].update(own)
            room[1].extend(part)
        if all(len(places) == count for places, _ in passes):
            parts = [slices for _, slices in passes]
        elif len(parts) > count:
            continue  # a slice is missing or extra, and the clock cannot say from which volume
        return [volume for part in parts for volume in _volumes(part, tags[index + 1 :])]
    return [stack]


def _overlapping(stack: list[_Slice], tags: tuple[str, ...]) -> list[list[_Slice]]:
    """Acquisitions whose ranges overlap come apart, unless they interleave to make one even grid."""
    if evenly_spaced(np.sort([one.plane.height for one in stack])):
        return [stack]
    for index, tag in enumerate(tags):
        parts = _by_tag(stack, tag)
        ranges = sorted((min(each), max(each)) for each in ([one.plane.height for one in part] for part in parts))
        # Many small parts are the slices that were taken at one moment, and no volumes.
        if min(map(len, parts)) >= len(parts) and any(later[0] < earlier[1] for earlier, later in pairwise(ranges)):
            return [volume for part in parts for volume in _volumes(part, tags[index + 1 :])]
    return [stack]


def _by_tag(stack: list[_Slice], tag: str) -> list[list[_Slice]]:
    """The slices of each value of a tag, in the values' order."""
    parts = defaultdict(list)
    for one in stack:
        value = one.tags[tag]
        parts[(value, "") if isinstance(value, int | float) else (0, str(value))].append(one)
    return [parts[key] for key in sorted(parts)]
