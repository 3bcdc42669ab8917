"""Region outlines as GeoJSON, in the form that QuPath imports."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, starmap
from math import isfinite
from typing import IO, Any

import numpy as np

from imgclust.regions.labelmap import as_labels
from imgclust.regions.outlines import trace_outlines

_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def write_geojson(file: IO[bytes], labels: Any, table: dict[str, np.ndarray]) -> None:
    """Write a feature for each region, or in a volume for each slice of it, with its row of `measure`'s table.

    Coordinates are in pixels from the image's top left corner.
    """
    checked = as_labels(labels)
    write_features(file, [(checked, (0,) * checked.ndim)], table)


def write_features(
    file: IO[bytes], parts: Iterable[tuple[np.ndarray, Sequence[int]]], table: dict[str, np.ndarray]
) -> None:
    """`write_geojson` from crops of the labels, each with its origin, that hold each region's slices whole and once."""
    numeric = {name: column for name, column in table.items() if column.dtype.kind in "uif"}
    numbers = np.column_stack(list(numeric.values())).astype(float)
    file.write(b'{"type":"FeatureCollection","features":[')
    separator = b"\n"
    for label, geometry in chain.from_iterable(starmap(_geometries, parts)):
        row = zip(numeric, numbers[table["label"].searchsorted(label)].tolist(), strict=True)
        properties = _dumps(_properties(label, dict(row))).encode()
        file.write(b'%b{"type":"Feature","geometry":{%b},"properties":%b}' % (separator, geometry, properties))
        separator = b",\n"
    file.write(b"\n]}\n")


def _geometries(labels: np.ndarray, origin: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    """Each region's label, and the members of its geometry object."""
    if labels.ndim == 3:
        for z, plane in enumerate(labels, int(origin[0])):
            for label, geometry in _geometries(plane, origin[1:]):
                yield label, geometry + b',"plane":{"c":-1,"z":%d,"t":0}' % z
        return
    points, starts, ring_labels, holes = trace_outlines(labels)
    closed = np.insert(points, starts[1:], points[starts[:-1]], axis=0) + np.flip(origin)
    starts = starts + np.arange(len(starts))
    # One format string for a whole region is much faster than nested lists through `json`.
    formats = np.full(len(closed), b",[%d,%d]", "S12")
    formats[starts[:-1]] = np.where(holes, b"],[[%d,%d]", b"]],[[[%d,%d]")
    names, firsts = np.unique(ring_labels, return_index=True)
    for label, (start, stop) in zip(names.tolist(), pairwise([*starts[firsts].tolist(), len(closed)]), strict=True):
        form = formats[start:stop].tobytes().replace(b"\0", b"").removeprefix(b"]],") + b"]]"
        kind, form = (b"MultiPolygon", b"[%b]" % form) if b"]]]," in form else (b"Polygon", form)
        yield label, b'"type":"%b","coordinates":%b' % (kind, form % tuple(closed[start:stop].ravel().tolist()))


def _properties(label: int, row: dict[str, float]) -> dict[str, Any]:
    # Detections, because QuPath slows down with thousands of annotations.
    properties: dict[str, Any] = {"objectType": "detection", "name": str(label), "label": label}
    if "class" in row:
        properties["classification"] = {"name": f"Class {row['class']:.0f}"}
    properties["measurements"] = {name: value for name, value in row.items() if isfinite(value)}  # JSON has no NaN
    return properties
