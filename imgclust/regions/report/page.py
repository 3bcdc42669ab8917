"""The report of one scan. It holds pixels, labels, the table and the file's name, and no tag of the file."""

import json
import zlib
from base64 import b64encode
from importlib.resources import files
from io import BytesIO
from math import prod
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from imgclust.display import to_display
from imgclust.regions.labelmap import dense_labels, look_up
from imgclust.regions.measure import Table
from imgclust.regions.overlay import COLORS, Classes, choose_colors
from imgclust.regions.view import Picks, View, pick_pixels, slice_count, spread
from imgclust.scan import Scan

SCRIPTS = ("data", "picture", "table", "histogram", "main")  # one module, so each comes after those that it uses
MOST_REGIONS = 500_000  # browsers cannot scroll a much longer table
SIDE = {2: 4096, 3: 1024}  # the most rows or columns that are shown
LOSSLESS_PIXELS, JPEG_QUALITY = 1 << 22, 90  # larger scans are shown from JPEG
FIRST_COLUMNS = ("label", "class", "volume_ml", "size", "diameter", "mean")  # by how their names start
LAST_COLUMNS = ("pixels", "centroid", "start", "stop")


def report_picks(scan: Scan, most_voxels: int) -> Picks:
    """A deep volume is first shown smaller, and only then with fewer slices."""
    slices, side = np.arange(slice_count(scan)), SIDE[len(scan.spatial_shape)]
    if prod(map(len, pick_pixels(scan, side, slices))) > most_voxels:
        side //= 2
    return pick_pixels(scan, side, spread(slices, most_voxels // prod(map(len, pick_pixels(scan, side, slices[:1])))))


def write_report(
    file: BinaryIO,
    title: str,
    details: str,
    view: View,
    table: Table,
    summary: dict[str, Any],
    classes: Classes | None = None,
) -> None:
    count = len(table["label"])
    if count > MOST_REGIONS:
        raise ValueError(f"a report lists at most {MOST_REGIONS:,} regions, not {count:,}; try --min-size")
    index, names = dense_labels(view.labels)
    colours = look_up(names, choose_colors(index, names, classes), table["label"])
    row_of = look_up(table["label"], np.arange(1, count + 1, dtype="<u4"), names)  # from 1
    columns = {name: table[name] for name in sorted(table, key=_rank) if name != "unit"}
    types = {name: "<f4" if column.dtype.kind == "f" else "<f8" for name, column in columns.items()}
    about = {
        "title": title,
        "details": details,
        "summary": summary,
        "columns": [{"name": name, "bytes": int(kind[-1])} for name, kind in types.items()],
        "shape": index.shape,
        "steps": (view.scan.spacing or ())[1:],
        "axis": "zyx"[view.facing.axes[0]] if view.is_volume else None,
        "slices": view.picks[0].tolist(),
        "sides": view.facing.sides,
        "palette": COLORS.reshape(-1, 3).tolist(),
    }

    def embed(kind: str, data: bytes) -> None:
        file.write(b'<script type="text/plain" class="%s">%s</script>\n' % (kind.encode(), b64encode(data)))

    head, tail = asset("page.html").replace("/* style */", asset("style.css")).split("<!-- data -->")
    facts = json.dumps(about).replace("<", "\\u003c")  # so that a file's name cannot end its element
    file.write(f'{head}<script type="application/json" id="about">{facts}</script>\n'.encode())
    for name, column in columns.items():
        embed("column", _deflated(column.astype(types[name])))
    embed("colours", _deflated(colours))
    embed("places", _deflated(_places(view, table, index, row_of)))
    for plane, shown in zip(index, to_display(view.scan), strict=True):
        embed("rows", _deflated(row_of[plane]))
        embed("picture", _picture(shown, lossless=index.size <= LOSSLESS_PIXELS))
    file.write(f'<script type="module">\n{"".join(asset(f"{name}.js") for name in SCRIPTS)}</script>{tail}'.encode())


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _rank(name: str) -> int:
    early = (place for place, start in enumerate(FIRST_COLUMNS) if name.startswith(start))
    return next(early, len(FIRST_COLUMNS) + name.startswith(LAST_COLUMNS))


def _places(view: View, table: Table, index: np.ndarray, row_of: np.ndarray) -> np.ndarray:
    """For each region, the slice that shows most of it, and the top, bottom, left and right of its box there."""

    def shown_at(axis: int, column: str, offset: float) -> np.ndarray:
        picks, name = view.picks[axis], f"{column}_{'zyx'[view.facing.axes[axis]]}"
        order = np.argsort(picks)
        return np.interp(table.get(name, 0 * table["label"]) + offset, picks[order], order)

    best = np.rint(shown_at(0, "centroid", 0))  # stands if thinning out lost the region
    most = np.zeros(len(best))
    for number, plane in enumerate(index if len(index) > 1 else ()):
        areas = np.bincount(row_of[plane].ravel(), minlength=len(best) + 1)[1:]
        best[areas > most], most = number, np.maximum(most, areas)
    boxes = [
        np.sort([shown_at(axis, "start", 0), shown_at(axis, "stop", -1)], axis=0).T + np.arange(2) for axis in (1, 2)
    ]
    return np.column_stack([best, *boxes]).astype("<f4")


def _deflated(array: np.ndarray) -> bytes:
    return zlib.compress(array.tobytes(), 1)


def _picture(shown: np.ndarray, lossless: bool) -> bytes:
    picture, file = Image.fromarray(shown[..., 0] if shown.shape[-1] == 1 else shown), BytesIO()
    picture.save(file, "png" if lossless else "jpeg", compress_level=1, quality=JPEG_QUALITY)
    return file.getvalue()
