"""What all readers share: the size limit, and turning a file's axes into a scan's."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan

MM_PER_UNIT = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3, "inch": 25.4}
_UNIT_NAMES = {
    "um": ("µm", "μm", "\\u00b5m", "micron", "microns", "micrometer"),
    "nm": ("nanometer",),
    "mm": ("millimeter",),
    "cm": ("centimeter",),
    "m": ("meter",),
}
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

    def check_size(self, shape: tuple[int, ...]) -> None:
        if math.prod(shape) > self.max_pixels:
            raise ValueError(
                f"{' x '.join(map(str, shape))} pixels is over the limit of {self.max_pixels:,}; "
                "raise it with --max-pixels (max_pixels= in Python)"
            )

    def name_axes(self, shape: tuple[int, ...], stated: str) -> str:
        """A letter for each axis of `shape`: Z, Y, X or C, or "1" for one of length 1 to leave out.

        `stated` is what the file says, with T for time and any other letter where it does not say.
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
    cause = f"it has {shape[at]} time points" if letters[at] == "T" else f"it does not say what the axes of {size} are"
    choices = [
        f"--axes {letters[:at]}{letter}{letters[at + 1 :]} for {meaning}"
        for letter, meaning in (("Z", "slices of one volume"), ("C", "channels"))
        if letter not in letters and len(odd) == 1
    ]
    if not choices and len(shape) == 4 and len(odd) == 2:
        choices = ["--axes with Z, Y, X and C in the file's order"]
    return f"{cause}; " + (f"give {' or '.join(choices)}" if choices else "save each image to a file of its own")


def arrange(pixels: Any, letters: str, steps: dict[str, float] | None = None, **facts: Any) -> Scan:
    """A scan from pixels whose axes `Request.name_axes` named. `steps` is the spacing along Z, Y and X."""
    pixels = pixels[tuple(0 if letter == "1" else slice(None) for letter in letters)]
    letters = letters.replace("1", "")
    axes = "".join(letter for letter in "ZYXC" if letter in letters)
    pixels = pixels.transpose([letters.index(letter) for letter in axes])
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"its pixels are {pixels.dtype}, not real numbers")
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    spacing = None
    if steps and all(0 < steps.get(letter, 0) < math.inf for letter in "YX"):
        depth = steps["Z"] if 0 < steps.get("Z", 0) < math.inf else steps["X"]
        spacing = tuple(float(step) for step in (depth, steps["Y"], steps["X"]))[-len(axes.removesuffix("C")) :]
    else:
        facts["unit"] = None
    if "C" not in axes:
        facts |= {"rgb": False, "alpha": False}
    return Scan(pixels, axes, spacing, **facts)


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


def is_placeholder(dpi: list[float]) -> bool:
    """Whether a resolution is what programs write when they do not know one: 0, 1 or 72 dots an inch."""
    return not all(dots > 1 for dots in dpi) or all(abs(dots - 72) < 0.02 for dots in dpi)


def unit_name(text: str | None) -> str | None:
    """One spelling for each unit of length."""
    if not text or text.lower() in ("pixel", "pixels", "unknown"):
        return None
    known = next((unit for unit, names in _UNIT_NAMES.items() if text.lower() in names), None)
    return known or (text if text.isalpha() else None)  # it is written into tables, so it must be a plain word


def turn(pixels: Any, orientation: int, row_axis: int = 0, back: bool = False) -> Any:
    """Pixels stored with an EXIF orientation, turned upright; or upright ones turned `back`."""
    swap, down, across = _ORIENTATIONS.get(orientation, (False, 1, 1))
    flips = (*[slice(None)] * row_axis, slice(None, None, down), slice(None, None, across))
    if not swap:
        return pixels[flips]
    if back:
        return np.swapaxes(pixels[flips], row_axis, row_axis + 1)
    return np.swapaxes(pixels, row_axis, row_axis + 1)[flips]


def upright(scan: Scan, orientation: int) -> Scan:
    if orientation not in _ORIENTATIONS:
        return scan
    spacing = scan.spacing
    if spacing and _ORIENTATIONS[orientation][0]:
        spacing = (*spacing[:-2], spacing[-1], spacing[-2])
    return replace(scan, pixels=turn(scan.pixels, orientation, scan.axes.index("Y")), spacing=spacing)
