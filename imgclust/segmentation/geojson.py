"""Region outlines as GeoJSON, in the form that QuPath imports."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, starmap
from math import isfinite
from typing import IO, Any

import numpy as np

from imgclust.segmentation.labelmap import as_labels
from imgclust.segmentation.outlines import trace_outlines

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
    separator = "\n"
    for label, geometry in chain.from_iterable(starmap(_geometries, parts)):
        row = zip(numeric, numbers[table["label"].searchsorted(label)].tolist(), strict=True)
        feature = {"type": "Feature", "geometry": geometry, "properties": _properties(label, dict(row))}
        file.write((separator + _dumps(feature)).encode())
        separator = ",\n"
    file.write(b"\n]}\n")


def _geometries(labels: np.ndarray, origin: Sequence[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    if labels.ndim == 3:
        for z, plane in enumerate(labels, int(origin[0])):
            for label, geometry in _geometries(plane, origin[1:]):
                yield label, geometry | {"plane": {"c": -1, "z": z, "t": 0}}
        return
    outlines = trace_outlines(labels)
    corners = outlines.points + np.flip(origin)
    names, firsts = np.unique(outlines.labels, return_index=True)
    starts, holes = outlines.starts.tolist(), outlines.holes.tolist()
    for label, (first, stop) in zip(names.tolist(), pairwise([*firsts.tolist(), len(holes)]), strict=True):
        polygons: list[list[list[list[int]]]] = []
        for ring in range(first, stop):
            if not holes[ring]:
                polygons.append([])
            points = corners[starts[ring] : starts[ring + 1]].tolist()
            polygons[-1].append([*points, points[0]])
        if len(polygons) == 1:
            yield label, {"type": "Polygon", "coordinates": polygons[0]}
        else:
            yield label, {"type": "MultiPolygon", "coordinates": polygons}


def _properties(label: int, row: dict[str, float]) -> dict[str, Any]:
    # Detections, because QuPath slows down with thousands of annotations.
    properties: dict[str, Any] = {"objectType": "detection", "name": str(label), "label": label}
    if "class" in row:
        properties["classification"] = {"name": f"Class {row['class']:.0f}"}
    properties["measurements"] = {name: value for name, value in row.items() if isfinite(value)}  # JSON has no NaN
    return properties
