"""What all readers share: the size limit, and turning a file's axes into a scan's."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imgclust.io.units import FINEST_PRINT
from imgclust.scan import Scan
from imgclust.units import MM_PER_UNIT

_CAUSES = {"T": "it has {} time points", "R": "it has {} time points, echoes or views, which are not slices"}
_FLOAT_END = 3.4e38  # of float32; its no-data value stays this when a file is widened to float64
# EXIF and TIFF orientation: whether to swap rows and columns, then the steps along rows and columns.
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class Request(NamedTuple):
    """The caller's wishes, as `read_scan` describes them."""

    axes: str | None
    max_pixels: int
    lazy: bool
    indices: bool

    def check_size(self, shape: tuple[int, ...]) -> None:
        if math.prod(shape) > self.max_pixels:
            raise ValueError(
                f"{' x '.join(map(str, shape))} pixels is over the limit of {self.max_pixels:,}; "
                "raise it with --max-pixels (max_pixels= in Python)"
            )

    def name_axes(self, shape: tuple[int, ...], stated: str) -> str:
        """A letter for each axis of `shape`: Z, Y, X or C, or "1" for one of length 1 to leave out.

        `stated` is what the file says, with T for time, R for other repeats and another letter where it does not say.
        """
        kept = [i for i, letter in enumerate(stated) if shape[i] > 1 or letter in "YX"]
        if self.axes is None:
            named = {i: stated[i] for i in kept}
        elif len(self.axes) in (len(kept), len(shape)):
            named = dict(zip(kept if len(self.axes) == len(kept) else range(len(shape)), self.axes, strict=True))
        else:
            raise ValueError(f"--axes {self.axes} does not fit an image of shape {tuple(shape[i] for i in kept)}")
        letters = "".join(
            named[i] if i in named and (shape[i] > 1 or named[i] in "YX") else "1" for i in range(len(shape))
        )
        if sorted(letters.replace("1", "")) not in map(sorted, ("YX", "YXC", "ZYX", "ZYXC")):
            raise ValueError(_ask_for_axes([n for n, a in zip(shape, letters, strict=True) if a != "1"], letters))
        return letters


def _ask_for_axes(shape: list[int], letters: str) -> str:
    letters = letters.replace("1", "")
    odd = [i for i, letter in enumerate(letters) if letter not in "ZYXC" or letter in letters[:i]]
    size = " x ".join(map(str, shape))
    if not odd or not {"Y", "X"} <= set(letters):
        return f"an image needs a Y and an X axis; this one is {size}, with axes {letters}"
    at = odd[0]
    cause = _CAUSES.get(letters[at], f"it does not say what the axes of {size} are").format(shape[at])
    choices = [
        f"--axes {letters[:at]}{letter}{letters[at + 1 :]} for {meaning}"
        for letter, meaning in (("Z", "slices of one volume"), ("C", "channels"))
        if letter not in letters and len(odd) == 1
    ]
    if not choices and len(shape) == 4 and len(odd) == 2:
        choices = ["--axes with Z, Y, X and C in the file's order"]
    return f"{cause}; " + (f"give {' or '.join(choices)}" if choices else "save each image to a file of its own")


def arrange(pixels: Any, letters: str, steps: dict[str, float] | None = None, **facts: Any) -> Scan:
    """A scan from pixels whose axes `Request.name_axes` named.

    `steps` is the spacing along Z, Y and X, as far as it is known. `padding` has the shape of the pixels.
    """
    axes = "".join(letter for letter in "ZYXC" if letter in letters)

    def ordered(array: Any) -> Any:
        array = array[tuple(0 if letter == "1" else slice(None) for letter in letters)]
        return array.transpose([letters.replace("1", "").index(letter) for letter in axes])

    if pixels.dtype.kind not in "buif":
        raise ValueError(f"its pixels are {pixels.dtype}, not real numbers")
    pixels = ordered(pixels).astype(pixels.dtype.newbyteorder("="), copy=False)
    if facts.get("padding") is not None:
        facts["padding"] = ordered(facts["padding"])
        if "C" in axes:  # pure red has two zeros, but a measurement with one band missing is of no use
            in_colour = pixels.dtype == np.uint8
            facts["padding"] = facts["padding"].all(axis=-1) if in_colour else facts["padding"].any(axis=-1)
        if isinstance(pixels, np.ndarray) and not facts["padding"].any():
            facts["padding"] = None
    if "C" not in axes:
        facts |= {"rgb": False, "alpha": False}
    if "C" not in axes or len(facts.get("channel_names") or ()) != pixels.shape[-1]:
        facts["channel_names"] = None
    unit = facts.pop("unit", None)
    return _calibrated(Scan(pixels, axes, **facts), steps or {}, unit)


def arrange_picture(pixels: np.ndarray, request: Request, **facts: Any) -> Scan:
    """The scan of grey or RGB pixels, with or without alpha."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    letters = request.name_axes(pixels.shape, "YXC"[: pixels.ndim])
    return arrange(pixels, letters, rgb=channels >= 3, alpha=channels in (2, 4), **facts)


def refuse_animation(frames: int) -> None:
    if frames > 1:
        raise ValueError(f"it is an animation of {frames} frames; save each to a file of its own")


def _calibrated(scan: Scan, steps: dict[str, float], unit: str | None) -> Scan:
    known = {axis: float(step) for axis, step in steps.items() if 0 < step < math.inf}
    if not {"Y", "X"} <= set(known) or (unit is None and set(known.values()) == {1}):
        return scan
    if "Z" in scan.axes and "Z" not in known:  # any volume in this unit would be made up
        return replace(scan, geometry=scan.geometry | {"plane_steps": (known["Y"], known["X"]), "plane_unit": unit})
    return replace(scan, spacing=tuple(known[axis] for axis in scan.axes.removesuffix("C")), unit=unit)


def sized_by_dpi(scan: Scan, asked: bool) -> Scan:
    """The scan with its print resolution as its pixel size, if it has no other and that was asked for or is plain."""
    if scan.spacing or not scan.dpi or not (asked or min(scan.dpi) > FINEST_PRINT):
        return scan
    return _calibrated(
        scan, {axis: MM_PER_UNIT["inch"] / dots for axis, dots in zip("YX", scan.dpi, strict=True)}, "mm"
    )


def without_extremes(scan: Scan) -> Scan:
    """The scan with the ends of the float range as padding. They are never measured, and often stand for no data."""
    if scan.pixels.dtype.kind != "f" or scan.pixels.itemsize < 4 or not isinstance(scan.pixels, np.ndarray):
        return scan
    if max(-np.fmin.reduce(scan.pixels, None), np.fmax.reduce(scan.pixels, None)) < _FLOAT_END:
        return scan
    ends = ((np.abs(scan.samples) >= _FLOAT_END) & np.isfinite(scan.samples)).any(axis=-1)
    return replace(scan, padding=ends if scan.padding is None else ends | scan.padding) if ends.any() else scan


def rescale(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """`stored * slope + intercept`, as integers if all three are."""
    if (slope, intercept) == (1, 0):
        return stored
    if stored.dtype.kind in "iu" and slope.is_integer() and intercept.is_integer():
        ends = [int(end) * int(slope) + int(intercept) for end in (stored.min(), stored.max())]
        for dtype in (np.int16, np.uint16, np.int32):
            if np.iinfo(dtype).min <= min(ends) and max(ends) <= np.iinfo(dtype).max:
                # Sums that wrap on the way still end right, since the result fits.
                factor, offset = np.array([slope, intercept], np.int64).astype(dtype)
                return stored.astype(dtype) * factor + offset
    return (stored * np.float64(slope) + intercept).astype(np.result_type(stored.dtype, np.float32))


def turn(pixels: Any, orientation: int, row_axis: int = 0, back: bool = False) -> Any:
    """Pixels stored with an EXIF orientation, turned upright; or upright ones turned `back`."""
    swap, down, across = _ORIENTATIONS.get(orientation, (False, 1, 1))
    flips = (*[slice(None)] * row_axis, slice(None, None, down), slice(None, None, across))
    if not swap:
        return pixels[flips]
    if back:
        return np.swapaxes(pixels[flips], row_axis, row_axis + 1)
    return np.swapaxes(pixels, row_axis, row_axis + 1)[flips]


def upright(scan: Scan, orientation: int, back: bool = False) -> Scan:
    """`turn` for a whole scan."""
    if orientation not in _ORIENTATIONS:
        return scan
    rows = scan.axes.index("Y")
    padding = None if scan.padding is None else turn(scan.padding, orientation, rows, back)
    scan = replace(scan, pixels=turn(scan.pixels, orientation, rows, back), padding=padding)
    if not _ORIENTATIONS[orientation][0]:
        return scan
    spacing = scan.spacing and (*scan.spacing[:-2], scan.spacing[-1], scan.spacing[-2])
    return replace(scan, spacing=spacing, dpi=scan.dpi and scan.dpi[::-1])
