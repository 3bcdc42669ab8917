"""The record that carries pixels together with what their file says about them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

ChannelAxis = int | Literal["auto"] | None
AXES = ("YX", "YXC", "ZYX", "ZYXC")


@dataclass(frozen=True, eq=False)
class Scan:
    """Pixels with their axes, spacing and padding. Accepted wherever an image is."""

    pixels: np.ndarray
    axes: str  # one of AXES
    spacing: tuple[float, ...] | None = None  # one step for each spatial axis, in `unit`
    unit: str | None = None  # "mm", "um", ...
    padding: np.ndarray | None = None  # True where a pixel holds no data; spatial shape
    rgb: bool = False  # the channels are red, green and blue, not independent measurements
    alpha: bool = False  # the last channel is opacity
    inverted: bool = False  # low values are shown bright; for display only
    profile: bytes | None = None  # ICC
    format: str | None = None  # of the file read: "png", "jpeg", "tiff", "dicom", "nifti", ...
    geometry: dict[str, Any] = field(default_factory=dict)  # what a writer needs to lay labels on this scan
    channel_names: tuple[str, ...] | None = None  # one for each channel
    dpi: tuple[float, float] | None = None  # print resolution along Y and X; kept in outputs, but no pixel size
    positions: tuple[float, ...] | None = None  # of unevenly spaced slices, from 0 up; spacing[0] is their mean gap

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return self.pixels.shape[: len(self.axes.removesuffix("C"))]

    @property
    def samples(self) -> np.ndarray:
        """The pixels with a last axis of channels, whether or not they have one."""
        return self.pixels if self.axes.endswith("C") else self.pixels[..., None]

    @property
    def depths(self) -> np.ndarray | None:
        """What each unevenly spaced slice stands for: half of the gap on each side, or at an end its one gap."""
        return None if self.positions is None else np.gradient(self.positions)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype=dtype, copy=copy)


def as_scan(image: Any, channel_axis: ChannelAxis = "auto", spacing: Any = None) -> Scan:
    """Check an image and name its axes. "auto" takes a fourth axis, or a third of at most 4, as channels."""
    scan = image if isinstance(image, Scan) else _from_array(image, channel_axis)
    if spacing is None:
        return scan
    steps = np.atleast_1d(np.asarray(spacing, float))
    ndim = len(scan.spatial_shape)
    if steps.shape not in ((1,), (ndim,)) or not np.all(np.isfinite(steps) & (steps > 0)):
        raise ValueError(f"spacing must be 1 or {ndim} positive numbers, not {spacing}")
    unit = scan.unit or scan.geometry.get("plane_unit")  # a stack that gave no slice gap had no use for it until now
    return replace(scan, spacing=tuple(np.broadcast_to(steps, ndim).tolist()), unit=unit, positions=None)


def _from_array(image: Any, channel_axis: ChannelAxis) -> Scan:
    if is_pillow := hasattr(image, "getbands"):
        image = _pillow_colors(image)
    pixels = image if hasattr(image, "dask") else np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"an image holds real numbers, not {pixels.dtype}")
    if channel_axis == "auto":
        channel_axis = -1 if pixels.ndim == 4 or (pixels.ndim == 3 and pixels.shape[-1] <= 4) else None
    ndim = pixels.ndim - (channel_axis is not None)
    if ndim not in (2, 3) or 0 in pixels.shape:
        raise ValueError(f"an image has 2 or 3 spatial axes, none empty; this one has shape {pixels.shape}")
    if channel_axis is None:
        return Scan(pixels, "ZYX"[-ndim:])
    pixels = np.moveaxis(pixels, int(channel_axis), -1)
    alpha = ndim == 2 and pixels.shape[-1] in (2, 4) and (is_pillow or _is_opacity(pixels[..., -1]))
    return Scan(pixels, "ZYX"[-ndim:] + "C", rgb=ndim == 2 and pixels.shape[-1] in (3, 4), alpha=alpha)


def _is_opacity(channel: np.ndarray) -> bool:
    """Whether an array's last channel is alpha. A measurement is seldom at full scale, and opacity mostly is."""
    if channel.dtype.kind == "b":
        return False
    full = np.iinfo(channel.dtype).max if channel.dtype in (np.uint8, np.uint16) else 255 if channel.max() > 1 else 1
    return bool(2 * (channel == full).sum() > (channel != 0).sum())


def _pillow_colors(image: Any) -> Any:
    """As an array, a Pillow image would give its palette's indices, or its inks as if they were RGBA."""
    if image.mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBA"):
        return image.convert(("L" if image.mode[0] in "1L" else "RGB") + "A" * image.has_transparency_data)
    if len(image.getbands()) > 1:
        raise ValueError(f"cannot use an image of mode {image.mode}; convert it to RGB")
    return image
