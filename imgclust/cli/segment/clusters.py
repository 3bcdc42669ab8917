"""Classes from the table that `cluster-points` makes of regions.csv."""

import os
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np

from imgclust.cli.inputs import Source
from imgclust.io.table import path_cell
from imgclust.points.columns import find_column, read_classes, read_points
from imgclust.points.table import read_table
from imgclust.regions.sums import RegionSums


def classes_from_table(path: Path, source: Source, sums: RegionSums) -> np.ndarray:
    """Cluster 0 is class 1, and so on; names count in sorted order. Outliers and regions with no row get 0."""
    try:
        files = _read(path.absolute(), path.stat().st_mtime_ns)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    parts = Path(path_cell(os.path.abspath(source.path))).parts
    names = (name for start in range(len(parts) + 1) if (name := parts[start:]) in files)
    classes = files.get(next(names, ()), {})
    if len(sums.label) and not classes:
        raise ValueError(f"{path} has no rows for this image")
    return np.array([classes.get(label, 0) for label in sums.label.tolist()], np.int32)


@lru_cache(maxsize=1)
def _read(path: Path, modified: int) -> dict[tuple[str, ...], dict[int, int]]:
    """For the parts of each file's name, or () in a table of one image, each label's class."""
    table = read_table(path.read_bytes())
    columns = [place for place, name in enumerate(table.names) if re.fullmatch(r"cluster(_\d+)?", name.strip())]
    clusters = read_classes(table, columns[-1] if columns else find_column(table, "cluster"))
    if all(re.fullmatch(r"-1|\d+", cluster) for cluster in set(clusters)):
        classes = clusters.astype(int) + 1
    else:
        classes = np.unique(clusters, return_inverse=True)[1] + 1
    labels = read_points(table, [find_column(table, "label")])[:, 0].astype(int)
    names = table.columns[table.names.index("file")] if "file" in table.names else [""] * len(labels)
    files: dict[str, dict[int, int]] = defaultdict(dict)
    for name, label, kind in zip(names, labels.tolist(), classes.tolist(), strict=True):
        files[name][label] = kind
    return {Path(name).parts: rows for name, rows in files.items()}
