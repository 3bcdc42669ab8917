"""Putting DICOM frames in order as a volume, and placing it in the patient."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom.dataset import Dataset

from imgclust.io.dicom_frames import (
    Plane,
    evenly_spaced,
    frame_count,
    frame_letter,
    frame_moment,
    lookup,
    parallel,
    places_of,
    plane_of,
)

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_ASIDE = 0.1  # of a step: how far a slice may lie from the line through the first and the last
_ALIKE = 0.05  # the relative difference of two gaps that count as equal


class Frame(NamedTuple):
    data: Dataset
    number: int  # in its file, from 0
    plane: Plane


class Stack(NamedTuple):
    frames: list[Frame]  # in the order of `shape`
    shape: tuple[int, ...]  # before the rows and columns
    letters: str  # for `Request.name_axes`
    placed: bool  # whether the last of these axes follows the frames' positions


def stack_frames(files: list[Dataset], insist: bool) -> Stack:
    """Order the frames. With `insist`, a volume with a missing or shifted slice is taken as it is."""
    frames = [Frame(data, n, plane_of(data, n)) for data in files for n in range(frame_count(data))]
    if len(frames) == 1:
        return Stack(frames, (1,), "Z", False)
    first, letter = frames[0], frame_letter(files[0])
    if not all(parallel(first.plane, frame.plane) for frame in frames):
        return Stack(frames, (len(frames),), "R", False)
    places = places_of([frame.plane for frame in frames])
    enhanced = "PerFrameFunctionalGroupsSequence" in first.data  # other files give one position for all frames
    if any(frame.plane.position is None for frame in frames) or not (places.any() or enhanced):
        return Stack(frames, (len(frames),), letter, False)

    visits = np.bincount(places)
    if visits.max() > 1 and (len(files) > 1 or visits.min() < visits.max()):
        advice = "move each volume's files to a folder of its own" if len(files) > 1 else "export one volume"
        raise ValueError(
            f"its {len(frames)} slices lie at {len(visits)} positions, and no tag sorts them into volumes; {advice}"
        )
    moments = [frame_moment(frame.data, frame.number) if visits[0] > 1 else () for frame in frames]
    order = np.array(sorted(range(len(frames)), key=lambda n: (places[n], moments[n]))).reshape(len(visits), -1).T
    frames = [frames[index] for index in order.ravel()]
    if not insist and len(visits) > 2:
        _check_slices(frames[: len(visits)])
    repeat = "T" if letter == "T" else "R"
    if len(visits) == 1:
        return Stack(frames, (len(frames),), repeat, False)
    return Stack(frames, order.shape, repeat + "Z", True) if visits[0] > 1 else Stack(frames, (len(frames),), "Z", True)


def _check_slices(slices: list[Frame]) -> None:
    heights = np.array([frame.plane.height for frame in slices])
    positions = np.array([frame.plane.position for frame in slices])
    gaps, along = np.diff(heights), (heights - heights[0]) / (heights[-1] - heights[0])
    line = positions[0] + along[:, None] * (positions[-1] - positions[0])
    if np.linalg.norm(positions - line, axis=1).max() > _ASIDE * gaps.mean():
        raise ValueError("its slices are shifted sideways against each other; --axes ZYX stacks them all the same")
    if not evenly_spaced(heights) and _lacks_a_slice(gaps, [frame.data.get("InstanceNumber") for frame in slices]):
        raise ValueError(
            f"its slices are unevenly spaced, {gaps.min():.4g} to {gaps.max():.4g} mm apart, as when one is missing; "
            "add it, or give --axes ZYX to take those that are here, at their true positions"
        )


def _lacks_a_slice(gaps: np.ndarray, numbers: list[Any]) -> bool:
    """Whether uneven gaps look like a lost file, and not like a protocol that changes its step."""
    if all(isinstance(number, int) for number in numbers):
        counts = np.diff(numbers) * np.sign(numbers[-1] - numbers[0])
        if counts.min() > 0:  # they run along the volume, so they skip where a file is lost
            return bool(np.any((counts > 1) & (gaps > (counts - 0.5) * gaps.min()) & (counts.min() == 1)))
    if len(gaps) < 3:
        return False
    before, after = np.r_[gaps[1], gaps[:-1]], np.r_[gaps[1:], gaps[-2]]
    times = gaps / before
    return bool(
        np.any((np.abs(after / before - 1) < _ALIKE) & (times > 1.5) & (np.abs(times - times.round()) < _ALIKE))
    )


def placement(stack: Stack) -> tuple[tuple[float, float, float], dict[str, Any]]:
    """The steps between slices, rows and columns (0 if unknown), and the scan's fields that say where it lies."""
    slices = stack.frames[: stack.shape[-1]]
    first, last = slices[0].plane, slices[-1].plane
    origin = np.zeros(3) if first.position is None else first.position
    if stack.placed and last.position is not None:
        advance = (last.position - origin) / (len(slices) - 1)
        gap = float(advance @ first.normal)  # under a tilted gantry, slices advance further than they are thick
    else:
        gaps = (
            lookup(slices[0].data, "PixelMeasuresSequence", tag) for tag in ("SpacingBetweenSlices", "SliceThickness")
        )
        gap = abs(float(next(filter(None, gaps), 0))) if stack.letters == "Z" else 0
        advance = first.normal * (gap or 1)
    down, across = (0, 0) if first.spacing is None else first.spacing
    row, column = np.eye(2, 3) if first.directions is None else first.directions.reshape(2, 3)
    affine = np.eye(4)  # takes (column, row, slice) to the patient
    affine[:3] = np.column_stack([row * (across or 1), column * (down or 1), advance, origin])
    geometry = {
        "affine": None if first.spacing is None and first.position is None else _LPS_TO_RAS @ affine,
        "oriented": first.directions is not None,
        "frames": [(Path(str(frame.data.filename)), frame.number) for frame in slices],
    }
    heights = np.array([frame.plane.height for frame in slices])
    if not stack.placed or first.spacing is None or evenly_spaced(heights):
        return (gap, down, across), {"geometry": geometry}
    geometry["origins"] = np.array([frame.plane.position for frame in slices]) @ _LPS_TO_RAS[:3, :3]
    return (gap, down, across), {"geometry": geometry, "positions": tuple((heights - heights[0]).tolist())}
