"""Marked images, cut down to what is learned from. This is all that a model file holds."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour.lattice import Lattice, spread
from imgclust.segmentation.teaching.exposure import ground_of
from imgclust.segmentation.teaching.planes import Planes
from imgclust.segmentation.teaching.setting import Reading, Setting
from imgclust.segmentation.tiled.access import windows_of
from imgclust.segmentation.tiled.blocks import Box, Index, cell_box, cells_in, make_grid, whole, within

BACKGROUND = 1
MOST_CLASSES, HIGHEST_CLASS = 64, 2**31 - 1
MOST_SHEETS, USUAL_VALUES = 96, 2**24  # in all sheets, over all their channels
MOST_VALUES = 2**26  # since each image keeps one sheet, however large
CELL = 256  # of a plane too large for one block, squares of this many working pixels are kept
MARKS_KEPT = 1200  # of each class on a sheet

Found = dict[Index, tuple[np.ndarray, np.ndarray]]  # the marks and areas of each marked cell


class Sheet(NamedTuple):
    """A plane, or a part of one, with marks on it."""

    values: np.ndarray  # float32 (rows, columns, channels): lattice values at the working scale, or NaN
    marks: np.ndarray  # int32 rows of (row, column, class)
    areas: np.ndarray  # float32: the marked working pixels that each stands for


class Lessons(NamedTuple):
    setting: Setting
    sheets: tuple[Sheet, ...]

    @property
    def classes(self) -> np.ndarray:
        return np.unique(np.concatenate([sheet.marks[:, 2] for sheet in self.sheets]))


def as_marks(marks: Any, scan: Scan) -> Scan:
    marks = marks.pixels if isinstance(marks, Scan) else marks
    marks = marks if hasattr(marks, "dask") else np.asarray(marks)
    if marks.shape != scan.spatial_shape:
        raise ValueError(f"the marks have shape {marks.shape}, but the image has {scan.spatial_shape}")
    if marks.dtype.kind not in "buif":
        raise ValueError(f"marks are whole numbers, not {marks.dtype}")
    return Scan(marks, "ZYX"[-marks.ndim :])


def classes_in(marks: Scan) -> set[int]:
    jobs = [(box, _classes_in) for box in make_grid(marks.spatial_shape).boxes().values()]
    return set().union(*windows_of(marks).map("reading marks", jobs))


def _classes_in(marks: Scan) -> list[int]:
    values = np.unique(marks.pixels[marks.pixels != 0]).astype(float)
    if (wrong := ~((values == values.round()) & (values > 0) & (values <= HIGHEST_CLASS))).any():
        raise ValueError(f"marks are whole numbers from 0 to {HIGHEST_CLASS:,}, not {values[wrong][0]:g}")
    return values[: MOST_CLASSES + 1].astype(int).tolist()


def check_classes(classes: set[int]) -> None:
    if not classes:
        raise ValueError("nothing is marked; mark some background with 1 and some objects with 2")
    if len(classes) == 1:
        raise ValueError(f"only class {min(classes)} is marked; mark the background with 1 and objects with 2, 3, ...")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"the marks have over {MOST_CLASSES} classes; give all objects of one kind the same number")


def with_ground(setting: Setting, sheets: Sequence[Sheet]) -> Setting:
    """The setting with the background's place in it, from sheets of the image that it was taken from."""
    values = np.concatenate([each.values[*each.marks[each.marks[:, 2] == BACKGROUND, :2].T] for each in sheets])
    if not len(values):
        return setting
    origin, gain = setting.lattice
    return setting._replace(ground=ground_of(setting.levels, origin + np.median(values, 0) / np.where(gain, gain, 1)))


def cut_sheets(reading: Reading, marks: Scan, share: float = 1) -> list[Sheet]:
    """The marked parts of one image, within a `share` of the limits. Over those, each class gets a part in turn."""
    planes = reading.planes
    cell = _cell_of(planes)
    sides = tuple(side * max(block // side, 1) for side, block in zip(cell, planes.block, strict=True))
    boxes = [cell_box(index, sides, planes.shape) for index in cells_in(whole(planes.shape), sides)]
    found: Found = {}
    for each in windows_of(marks).map("reading marks", [(box, partial(_marks_in, planes, cell, box)) for box in boxes]):
        found |= each
    jobs, room = [], share * USUAL_VALUES * math.prod(planes.scale) / len(reading.lattice.gain)
    for index in _in_turn(found)[: math.ceil(share * MOST_SHEETS)]:
        window = planes.window(cell_box(index, cell, planes.shape))
        jobs.append((window, partial(_sheet, planes, reading.lattice, *found[index])))
        if (room := room - math.prod(span.stop - span.start for span in window)) <= 0:
            break
    return [sheet for sheet in windows_of(reading.scan).map("reading", jobs) if len(sheet.marks)]


def _cell_of(planes: Planes) -> tuple[int, ...]:
    is_whole = all(planes.block[axis] >= planes.shape[axis] for axis in planes.axes)
    sides = planes.block if is_whole else [CELL * by for by in planes.scale]
    return tuple(side if axis in planes.axes else 1 for axis, side in enumerate(sides))


def _marks_in(planes: Planes, cell: tuple[int, ...], box: Box, scan: Scan) -> Found:
    """For each marked cell of a box: some of its marks, placed on its sheet, and their areas."""
    found, scale = {}, [planes.scale[axis] for axis in planes.axes]
    for index in cells_in(box, cell) if scan.pixels.any() else ():
        own = cell_box(index, cell, planes.shape)
        values = planes.stacked(scan.pixels[within(own, box)])[0].ravel()
        if not (marked := np.flatnonzero(values)).size:
            continue
        classes, kept, areas = values[marked].astype(np.int32), [], []
        for value in np.unique(classes):
            members = marked[classes == value]
            kept.append(members[spread(len(members), MARKS_KEPT)])
            areas.append(np.full(len(kept[-1]), len(members) / len(kept[-1]) / math.prod(scale), np.float32))
        _, rows, columns = planes.in_stack(within(own, planes.window(own)))
        places = np.column_stack(np.divmod(np.concatenate(kept), columns.stop - columns.start))
        places = (places + np.array([rows.start, columns.start])) // scale
        found[index] = np.column_stack([places, values[np.concatenate(kept)]]).astype(np.int32), np.concatenate(areas)
    return found


def _in_turn(found: Found) -> list[Index]:
    """The cells, in an order of which any start is spread over the classes, and over each one's cells."""
    holders = defaultdict(list)
    for index, (marks, _) in found.items():
        for value in np.unique(marks[:, 2]).tolist():
            holders[value].append(index)
    random = np.random.default_rng(0)
    turns = [[cells[at] for at in random.permutation(len(cells))] for cells in sorted(holders.values(), key=len)]
    return [index for index in dict.fromkeys(itertools.chain(*itertools.zip_longest(*turns))) if index is not None]


def _sheet(planes: Planes, lattice: Lattice, marks: np.ndarray, areas: np.ndarray, scan: Scan) -> Sheet:
    values = np.ascontiguousarray(planes.read(lattice, scan)[0])
    seen = ~np.isnan(values[*marks[:, :2].T, 0])
    return Sheet(values, marks[seen], areas[seen])
