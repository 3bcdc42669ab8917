"""From scans to napari's layers, and back."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan, as_scan
from imgclust.units import MM_PER_UNIT

LayerData = tuple[Any, dict[str, Any], str]
TINTS = ("green", "magenta", "cyan", "yellow", "red", "blue")


class Origin(NamedTuple):
    """What a layer was made from, kept in its metadata."""

    scan: Scan
    channel: int | None  # None if the layer shows them all
    data: Any  # as it was given to the layer


def layers_of(scan: Scan, name: str, labels: bool = False) -> list[LayerData]:
    """One layer, or one for each channel that is a measurement of its own."""
    ndim, count = len(scan.spatial_shape), scan.samples.shape[-1] - scan.alpha
    place: dict[str, Any] = {"axis_labels": tuple(scan.axes[:ndim].lower())}
    if steps := scan.spacing or scan.geometry.get("plane_steps"):
        place["scale"] = (min(steps),) * (ndim - len(steps)) + tuple(steps)
    if scan.spacing and scan.unit in MM_PER_UNIT:
        place["units"] = (scan.unit,) * ndim
    if labels and count == 1 and scan.pixels.dtype.kind in "bui":
        return [(scan.samples[..., 0], {"name": name, **place}, "labels")]
    layers = []
    for channel in [None] if scan.rgb else range(count):
        data = scan.pixels if channel is None else scan.samples[..., channel]
        options = {"name": name, "rgb": scan.rgb, "metadata": {"imgclust": Origin(scan, channel, data)}, **place}
        if channel is not None and count > 1:
            own = scan.channel_names[channel] if scan.channel_names else channel
            options |= {"name": f"{name} {own}", "colormap": TINTS[channel % len(TINTS)], "blending": "additive"}
        elif scan.inverted and not scan.rgb:
            options["colormap"] = "gray_r"
        if isinstance(data, np.ndarray) and scan.padding is not None and not scan.padding.all():
            shown = data[~scan.padding]  # padding may hold any value
            options["contrast_limits"] = np.nanmin(shown), max(np.nanmax(shown), float(np.nanmin(shown)) + 1e-6)
        layers.append((data, options, "image"))
    return layers


def scan_of(layer: Any) -> tuple[Scan, int | None]:
    """The scan that an image layer shows, at the layer's scale, and which of its channels that is."""
    origin = layer.metadata.get("imgclust")
    if origin is not None and origin.data is layer.data:
        scan, channel = origin.scan, origin.channel
    else:
        scan, channel = as_scan(layer.data[0] if layer.multiscale else layer.data, -1 if layer.rgb else None), None
    units = [_name_of(unit) for unit in layer.units]
    unit = units[0] if len(set(units)) == 1 else None
    spacing = tuple(np.abs(layer.scale).tolist())
    if scan.spacing is None and unit is None and len(set(spacing)) == 1:
        return scan, channel
    if scan.spacing and np.allclose(spacing, scan.spacing, atol=0) and unit in (scan.unit, None):
        return scan, channel
    return replace(scan, spacing=spacing, unit=unit or "px", positions=None), channel


def _name_of(unit: Any) -> str | None:
    if not unit.is_compatible_with("mm"):
        return None
    size = (1.0 * unit).m_as("mm")
    return next((name for name, each in MM_PER_UNIT.items() if math.isclose(each, size)), None)


def placed_like(layer: Any) -> dict[str, Any]:
    """The options that lay a new layer exactly on this one."""
    return {name: getattr(layer, name) for name in ("scale", "translate", "rotate", "shear", "affine", "units")}
