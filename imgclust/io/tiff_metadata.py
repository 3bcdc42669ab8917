"""What the tags and descriptions of a TIFF file say about its pixels' size and meaning."""

import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import tifffile
from tifffile import RESUNIT

from imgclust.io.units import as_dpi, in_one_unit, is_screen_size, unit_name
from imgclust.units import MM_PER_UNIT

SOFTWARE = "imgclust"  # marks a resolution in centimetres as a true pixel size
_RESOLUTION_MM = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10.0, RESUNIT.MILLIMETER: 1.0, RESUNIT.MICROMETER: 1e-3}
_PRINT_UNITS = (RESUNIT.INCH, RESUNIT.CENTIMETER)
_STRAIGHT_LINE = 0  # among ImageJ's calibration functions

Size = tuple[dict[str, float], str | None]  # the step along each axis that has one, and their unit


def pixel_size(file: tifffile.TiffFile, page: Any, has_slices: bool) -> Size:
    if (pixels := _ome_pixels(file)) is not None and "PhysicalSizeX" in pixels.attrib:
        sizes = {
            axis: (float(pixels.get(f"PhysicalSize{axis}", 0)), unit_name(pixels.get(f"PhysicalSize{axis}Unit", "um")))
            for axis in "ZYX"
        }
        return ({}, None) if is_screen_size(*sizes["X"]) else in_one_unit(sizes)
    if file.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description)):
        return dict.fromkeys("YX", float(found[1].replace(",", "."))), "um"
    steps, imagej = _tagged_steps(page), file.imagej_metadata or {}
    if "unit" in imagej or "spacing" in imagej:
        return _imagej_size(imagej, steps, has_slices, page.software == SOFTWARE)
    if page.resolutionunit not in _RESOLUTION_MM:  # only the pixels' shape
        return (steps if len(set(steps.values())) > 1 else {}), None
    if page.resolutionunit in _PRINT_UNITS and (page.resolutionunit, page.software) != (RESUNIT.CENTIMETER, SOFTWARE):
        return {}, None
    return {axis: step * _RESOLUTION_MM[page.resolutionunit] for axis, step in steps.items()}, "mm"


def _imagej_size(imagej: dict[str, Any], steps: dict[str, float], has_slices: bool, ours: bool) -> Size:
    unit = unit_name(imagej.get("unit"))
    steps = {"X": 1.0, "Y": 1.0} | steps
    if not ours and (unit == "inch" or is_screen_size(steps["X"], unit)):  # ImageJ took over a print resolution
        return {}, None
    if "spacing" in imagej or (has_slices and not ours):  # ImageJ leaves out a gap of 1
        steps["Z"] = abs(float(imagej.get("spacing", 1)))
    units = {axis: unit_name(imagej.get(f"{axis.lower()}unit", unit)) for axis in steps}
    return in_one_unit({axis: (steps[axis], units[axis]) for axis in steps})


def dpi(file: tifffile.TiffFile, page: Any) -> tuple[float, float] | None:
    steps = _tagged_steps(page)
    in_inches = unit_name((file.imagej_metadata or {}).get("unit")) == "inch"
    unit = RESUNIT.INCH if in_inches else page.resolutionunit
    if len(steps) < 2 or unit not in _PRINT_UNITS or set(steps.values()) == {1}:
        return None
    return as_dpi(*(MM_PER_UNIT["inch"] / _RESOLUTION_MM[unit] / steps[axis] for axis in "YX"))


def _tagged_steps(page: Any) -> dict[str, float]:
    steps = {}
    for axis in "YX":
        with suppress(TypeError, ValueError, ZeroDivisionError):  # no tag, or not a fraction
            pixels, length = page.tags.valueof(f"{axis}Resolution")
            steps[axis] = 1 / (pixels / length)
    return steps


def value_line(file: tifffile.TiffFile) -> tuple[float, float]:
    """The slope and intercept from stored to real values. ImageJ stores signed 16 bits as the value + 32768."""
    imagej = file.imagej_metadata or {}
    if imagej.get("cf") != _STRAIGHT_LINE or not imagej.get("c1"):
        return 1.0, 0.0
    return float(imagej["c1"]), float(imagej.get("c0", 0))


def no_data_value(page: Any) -> float | None:
    with suppress(ValueError):
        return float(str(page.tags.valueof("GDAL_NODATA")).replace(",", "."))
    return None


def channel_names(file: tifffile.TiffFile) -> tuple[str, ...]:
    if (pixels := _ome_pixels(file)) is not None:
        return tuple(channel.attrib["Name"] for channel in pixels.findall("{*}Channel") if channel.get("Name"))
    imagej = file.imagej_metadata or {}
    labels = imagej.get("Labels")  # one for each page, with the channels changing fastest
    if not isinstance(labels, list):
        return ()
    return tuple(name for label in labels[: imagej.get("channels")] if (name := label.partition("\n")[0].strip()))


def _ome_pixels(file: tifffile.TiffFile) -> ElementTree.Element | None:
    return ElementTree.fromstring(str(file.ome_metadata)).find(".//{*}Pixels") if file.is_ome else None
