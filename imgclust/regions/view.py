"""What a picture shows of a scan: which pixels, and which way up."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan

Picks = list[np.ndarray]  # for each spatial axis, the rising indices that are shown
THICK = 1.5  # slices this many times as far apart as their pixels are shown as they were taken,
THIN = 4  # and so is a slab this many times as wide as it is deep


class Facing(NamedTuple):
    """How a volume is turned for showing."""

    axes: tuple[int, ...] = (0, 1, 2)  # the array's axes that run through the slices, down and across
    flips: tuple[bool, ...] = (False, False, False)  # for each of those
    sides: str = ""  # the patient's side at the top, bottom, left and right, if the file says


def facing_of(scan: Scan) -> Facing:
    """The radiological convention, whatever order the file is stored in: the patient's left is on the right."""
    affine, shape = scan.geometry.get("affine"), scan.spatial_shape
    if len(shape) == 2 or affine is None or not scan.geometry.get("oriented", True):
        return Facing()
    from nibabel.orientations import io_orientation

    world, signs = io_orientation(affine)[::-1].T  # each axis runs towards (1) or from (-1) the right, front or head
    if np.isnan(world).any():
        return Facing()
    steps = np.linalg.norm(affine[:3, 2::-1], axis=0)
    if steps.max() > THICK * np.median(steps):
        through = steps.argmax()
    else:
        through = np.argmin(shape) if THIN * min(shape) < np.median(shape) else world.argmax()
    down, across = (int(axis) for axis in np.argsort(-world) if axis != through)
    sides = "".join(("RL", "AP", "SI")[int(world[axis])] for axis in (down, across))
    return Facing((int(through), down, across), (signs[through] < 0, signs[down] > 0, signs[across] > 0), sides)


def pick_pixels(scan: Scan, side: float, slices: np.ndarray) -> Picks:
    """At most `side` evenly spread rows and columns; and of a volume, these slices."""
    shape, axes = scan.spatial_shape, facing_of(scan).axes
    plane = shape if len(shape) == 2 else [shape[axis] for axis in axes[1:]]
    step = max(1, math.ceil(max(plane) / side))
    picks = [np.arange(min(step // 2, size - 1), size, step) for size in shape]
    if len(shape) == 3:
        picks[axes[0]] = slices
    return picks


def spread(choices: np.ndarray, most: int) -> np.ndarray:
    """Evenly spread ones of the choices, or all if there are few."""
    return np.unique(choices[((np.arange(most) + 0.5) * len(choices) / most).astype(int)])


def slice_count(scan: Scan) -> int:
    return scan.spatial_shape[facing_of(scan).axes[0]] if "Z" in scan.axes else 1


class Sample(NamedTuple):
    """The labels, pixels and padding at some picks."""

    labels: np.ndarray
    pixels: np.ndarray
    padding: np.ndarray | None

    @classmethod
    def of(cls, labels: np.ndarray, scan: Scan, picks: Picks) -> "Sample":
        def take(array: Any) -> Any:
            for axis in np.argsort([len(pick) / size for pick, size in zip(picks, labels.shape, strict=True)]):
                if len(picks[axis]) < labels.shape[axis]:
                    array = array[(slice(None),) * axis + (picks[axis],)]
            return np.asarray(array)

        return cls(take(labels), take(scan.pixels), None if scan.padding is None else take(scan.padding))


class View(NamedTuple):
    """A stack of slices, ready to show. A 2-D image is a stack of one."""

    labels: np.ndarray
    scan: Scan  # its spacing is that of the pixels shown
    picks: Picks  # for the slices, rows and columns: where each lies along its axis of the whole scan
    facing: Facing
    is_volume: bool

    @classmethod
    def of(cls, sample: Sample, scan: Scan, picks: Picks) -> "View":
        """`sample` holds the `picks` of `scan`, whose own pixels are not read."""
        facing, lift = facing_of(scan), 3 - len(picks)
        order = tuple(slice(None, None, -1 if flip else 1) for flip in facing.flips)

        def turn(array: Any) -> Any:
            return None if array is None else np.moveaxis(array[(None,) * lift], facing.axes, (0, 1, 2))[order]

        strides = [pick[1] - pick[0] if len(pick) > 1 else 1 for pick in picks]
        steps = [1.0] * lift + np.multiply(scan.spacing or 1.0, strides).tolist()
        picks = [np.zeros(1, int)] * lift + picks
        shown = replace(
            scan,
            pixels=turn(sample.pixels),
            axes="Z" * lift + scan.axes,
            spacing=tuple(steps[axis] for axis in facing.axes),
            padding=turn(sample.padding),
            positions=None,
        )
        turned = [picks[axis][way] for axis, way in zip(facing.axes, order, strict=True)]
        return cls(turn(sample.labels), shown, turned, facing, not lift)
