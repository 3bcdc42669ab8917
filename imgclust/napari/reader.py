"""Opening in napari whatever `read_scan` opens."""

import re
from collections.abc import Callable
from pathlib import Path

from imgclust.io import read_scan
from imgclust.io.formats import format_of, stem
from imgclust.napari.layers import LayerData, layers_of

LABEL_MAP = re.compile(r"\.(labels|classes|seeds|marks)$", re.IGNORECASE)


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """Several files are ours only if they are a DICOM series."""
    paths = [Path(path)] if isinstance(path, str) else [Path(each) for each in path]
    if not all(each.exists() for each in paths):
        return None
    if len(paths) > 1:
        return read if "dicom" in map(format_of, paths) else None
    files = (each for each in paths[0].rglob("*") if each.is_file())
    return read if format_of(paths[0]) or "dicom" in map(format_of, files) else None


def read(path: str | list[str]) -> list[LayerData]:
    name = stem(Path(path if isinstance(path, str) else path[0]))
    labels = bool(LABEL_MAP.search(name))
    return layers_of(read_scan(path, lazy=True, indices=labels), name, labels)
