"""Reading seeds and marks: a map of numbers, or a painted copy of the picture."""

from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imgclust.cli.segment.maps import is_lazy, laid_on, read_label_map, read_map
from imgclust.cli.segment.paint import Colour, changed_from, eight_bit, find_paints, is_tinted
from imgclust.scan import Scan

MOST_GREYS = 32  # a palette with more is a picture's, and no label map's


class Strokes(NamedTuple):
    values: Any  # from NumPy or Dask
    colours: list[Colour]  # of the values from 1, or none if the file held numbers


def read_strokes(path: Path, scan: Scan, max_pixels: int) -> Strokes:
    file = read_map(path, scan, max_pixels, indices=False)
    if file.format == "jpeg":
        raise ValueError(f"{path} is a JPEG, which smears strokes; save them as PNG or TIFF")
    copy = None if is_lazy(scan) and (not file.rgb or prod(scan.spatial_shape) > max_pixels) else eight_bit(file)
    if copy is not None and (file.rgb or file.pixels.dtype == np.uint8):
        copy = np.stack([laid_on(plane, file, scan, str(path)) for plane in np.moveaxis(copy, -1, 0)], -1)
        painted = _painted(copy, file, scan, read_map(path, scan, max_pixels, indices=True).rgb)
        if painted is not None:
            try:
                return Strokes(*find_paints(copy, painted))
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None
    return Strokes(read_label_map(path, scan, max_pixels), [])


def _painted(copy: np.ndarray, file: Scan, scan: Scan, true_colour: bool) -> np.ndarray | None:
    """Where the paint is, or None if the file is a map of numbers."""
    tinted = is_tinted(copy)
    if file.alpha and true_colour and tinted.any() and not (opacity := np.asarray(file.samples[..., -1])).all():
        layer = laid_on(opacity > opacity.max() // 2, file, scan, "")
        if layer.mean() < 0.5:  # a layer of its own
            return layer
    if (changed := changed_from(copy, eight_bit(scan))) is not None:
        return changed
    on_greys = len(np.unique(copy[..., 0][~tinted])) > MOST_GREYS and tinted.mean() < 0.5
    if tinted.any() and (true_colour or on_greys):
        return tinted
    if on_greys and copy.any(-1).mean() > 0.5 and (copy[..., 1:, 0] != copy[..., :-1, 0]).mean() > 0.4:
        return tinted  # the picture at another contrast, and no colour on it
    return None
