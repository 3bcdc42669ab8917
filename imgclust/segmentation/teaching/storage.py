"""Model files: arrays and JSON in an .npz. They hold the lessons and no fitted weights, so any release can learn them.

docs/teaching.md describes the format. What version 1 means must not change.
"""

import json
import math
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from imgclust.segmentation.colour.inputs import LIMIT, RANK_BINS, Tones
from imgclust.segmentation.colour.lattice import FARTHEST, Lattice
from imgclust.segmentation.teaching.exposure import HIGH, LOW, Levels
from imgclust.segmentation.teaching.lessons import MARKS_KEPT, MOST_CLASSES, MOST_VALUES, Lessons, Sheet
from imgclust.segmentation.teaching.setting import Setting

FORMAT, VERSION = "imgclust model", 1
# Limits, checked before an array is read. `learn` stays below them.
MOST_BYTES, MOST_ARRAYS, MOST_TEXT, LONGEST_SIDE = 2**29, 4096, 2**20, 2048


def write_lessons(file: BinaryIO, lessons: Lessons) -> None:
    lattice, tones, levels, ground, zoom, pixel, names = lessons.setting
    header = {"format": FORMAT, "version": VERSION, "classes": lessons.classes.tolist(), "channel_names": names}
    header |= {"zoom": zoom, "pixel_mm": float(pixel), "sheets": len(lessons.sheets)}
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header)), **lattice._asdict(), **tones._asdict()}
    arrays |= {"levels": levels.marks, "noise": levels.noise, "ground": ground}
    for number, sheet in enumerate(lessons.sheets):
        arrays |= {f"{name}_{number}": array for name, array in sheet._asdict().items()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")  # with no date, so that equal models are equal files
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)


class _Unusable(Exception):
    """A sound file, but not one for us."""


def read_lessons(file: BinaryIO) -> Lessons:
    """ValueError, in one line, for anything but a whole model of a version that we know."""
    if file.read(2) != b"PK":
        raise ValueError("this is not a model file")
    try:
        with zipfile.ZipFile(file) as archive:
            return _read(archive)
    except _Unusable as error:
        raise ValueError(str(error)) from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError("the model file is damaged") from error


def _read(archive: zipfile.ZipFile) -> Lessons:
    if "header.npy" not in archive.namelist():
        raise _Unusable("this is not a model file")
    _require(archive.getinfo("header.npy").file_size <= MOST_TEXT)
    header = json.loads(_array(archive, "header", "U", ()).item())
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _Unusable("this is not a model file")
    if header["version"] > VERSION:
        raise _Unusable(f"the model file is of version {header['version']}; it needs a newer imgclust")
    if len(archive.infolist()) > MOST_ARRAYS or sum(each.file_size for each in archive.infolist()) > MOST_BYTES:
        raise _Unusable(f"the model file unpacks to over {MOST_BYTES >> 20} MiB or {MOST_ARRAYS} arrays")
    setting = _setting(archive, header)
    sheets = tuple(_sheet(archive, number, len(setting.ground)) for number in range(header["sheets"]))
    lessons = Lessons(setting, sheets)
    _require(sum(sheet.values.size for sheet in sheets) <= MOST_VALUES)
    _require(lessons.classes.tolist() == header["classes"] and 2 <= len(lessons.classes) <= MOST_CLASSES)
    return lessons


def _setting(archive: zipfile.ZipFile, header: dict[str, Any]) -> Setting:
    def numbers(name: str, *shape: int | None) -> np.ndarray:
        array = _array(archive, name, "f", shape).astype(float, order="C")
        _require(np.isfinite(array).all())
        return array

    ground = _array(archive, "ground", "i", (None,))
    count, names, zoom, pixel = len(ground), tuple(header["channel_names"]), header["zoom"], header["pixel_mm"]
    _require(count and LOW <= ground.min() <= ground.max() <= HIGH and 1 <= zoom <= 64 and 0 <= pixel < math.inf)
    _require(len(names) in (0, count) and all(isinstance(name, str) for name in names))
    ranks = numbers("ranks", None)  # for evenly spaced brightness from -3 to 3, however many bins a release has
    ranks = np.interp(np.linspace(-LIMIT, LIMIT, RANK_BINS), np.linspace(-3, 3, len(ranks)), ranks)
    return Setting(
        Lattice(numbers("origin", count), numbers("gain", count)),
        Tones(numbers("mixing", count, 3), numbers("centre", 3), ranks.astype(np.float32)),
        Levels(numbers("levels", 3, count), numbers("noise", count)),
        ground,
        int(zoom),
        float(pixel),
        names,
    )


def _sheet(archive: zipfile.ZipFile, number: int, channels: int) -> Sheet:
    values = _array(archive, f"values_{number}", "f", (None, None, channels)).astype(np.float32, order="C")
    marks = _array(archive, f"marks_{number}", "i", (None, 3)).astype(np.int32)
    areas = _array(archive, f"areas_{number}", "f", (len(marks),)).astype(np.float32)
    _require(max(values.shape[:2]) <= LONGEST_SIDE and not (np.abs(values) > FARTHEST).any())
    _require((np.isnan(values) == np.isnan(values[..., :1])).all())
    _require(0 < len(marks) <= MARKS_KEPT * MOST_CLASSES and (marks >= [0, 0, 1]).all())
    _require(not np.isnan(values[*marks[:, :2].T]).any() and ((areas > 0) & np.isfinite(areas)).all())
    return Sheet(values, marks, areas)


def _array(archive: zipfile.ZipFile, name: str, kind: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """An array of this kind and shape, where None is any length. It must be as long as its header says."""
    with archive.open(f"{name}.npy") as member:
        _require(npy.read_magic(member) == (1, 0))
        found, _, dtype = npy.read_array_header_1_0(member)
        _require(dtype.kind == kind and all(want in (None, size) for want, size in zip(shape, found, strict=True)))
        _require(member.tell() + math.prod(found) * dtype.itemsize == archive.getinfo(f"{name}.npy").file_size)
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def _require(holds: Any) -> None:
    if not holds:
        raise ValueError("a field is out of range")
