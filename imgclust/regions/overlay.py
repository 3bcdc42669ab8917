"""A picture of the regions on their scan."""

from dataclasses import replace
from math import ceil, sqrt
from typing import Any

import numpy as np

from imgclust._jit import inline, kernel
from imgclust.display import to_display
from imgclust.regions.labelmap import as_labels, dense_labels
from imgclust.scan import ChannelAxis, Scan, as_scan

# Mid-bright, so that each shows on black and on white. Each differs much from the next.
COLORS = np.frombuffer(bytes.fromhex("ff3b30 00b8ff ffc400 b455ff 22d046 ff4fb8 00d9b8 ff8214 4a6cff a8dc00"), np.uint8)
COLOR_COUNT = len(COLORS) // 3
FILL, OUTLINE = 56, 216  # the share of a region's colour, in 256ths
RECOLOR_PASSES = 4
SLICES = 16  # the most that a montage shows
PANEL_MIN, PANEL_MAX, GAP = 256, 640, 4  # a montage's panels, in pixels


def overlay(labels: Any, image: Any, *, channel_axis: ChannelAxis = "auto", spacing: Any = None) -> np.ndarray:
    """The image as uint8 RGB, with each region tinted and outlined in a colour unlike its neighbours'.

    Label 0 is left clear. A 2-D overlay has the image's size. A volume gives a montage of numbered slices, spread
    over the depth that holds regions.
    """
    scan = as_scan(image, channel_axis, spacing)
    checked = as_labels(labels, scan.spatial_shape)
    if checked.ndim == 2:
        return _draw(checked[None], to_display(scan)[None])[0]
    depths = choose_slices(checked.max(axis=(1, 2)) > 0)
    padding = None if scan.padding is None else scan.padding[depths]
    return montage(checked[depths], replace(scan, pixels=scan.pixels[depths], padding=padding), depths)


def _draw(labels: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Paint a stack of slices. A region has the same colour in all of them."""
    index, names = dense_labels(labels)
    colors = (names % COLOR_COUNT).astype(np.uint8)
    for _ in range(RECOLOR_PASSES):
        if not _recolor_clashes(index, colors):
            break
    picture = np.empty((*index.shape, 3), np.uint8)
    _paint(index, colors, np.ascontiguousarray(shown), picture)
    return picture


def montage(labels: np.ndarray, scan: Scan, depths: np.ndarray) -> np.ndarray:
    """The overlays of some slices on one sheet. `labels` and `scan` hold only those, and `depths` numbers them."""
    from PIL import Image, ImageDraw

    ys, xs = _panel_grid(labels.shape[1:], (scan.spacing or (1, 1, 1))[1:])
    if "affine" in scan.geometry and scan.geometry["affine"][1:3, 1].sum() > 0:
        ys = ys[::-1]  # the rows run towards the patient's front or head, which belong at the top
    panels = _draw(labels[:, ys][:, :, xs], to_display(scan)[:, ys][:, :, xs])

    height, width = len(ys) + GAP, len(xs) + GAP
    across = ceil(len(depths) / ceil(sqrt(len(depths) * width / height)))
    sheet = Image.new("RGB", (across * width - GAP, ceil(len(depths) / across) * height - GAP), (48, 48, 48))
    for place, (depth, panel) in enumerate(zip(depths, panels, strict=True)):
        picture = Image.fromarray(panel)
        ImageDraw.Draw(picture).text((4, 2), f"z {depth}", "white", stroke_width=1, stroke_fill="black", font_size=13)
        sheet.paste(picture, (place % across * width, place // across * height))
    return np.array(sheet)


def choose_slices(filled: np.ndarray) -> np.ndarray:
    """The slices for a montage, given whether each of the volume's holds a region."""
    if len(filled) <= SLICES:
        return np.arange(len(filled))
    depths = np.flatnonzero(filled) if filled.any() else np.arange(len(filled))
    return np.unique(depths[((np.arange(SLICES) + 0.5) * len(depths) / SLICES).astype(int)])


def _panel_grid(shape: tuple[int, ...], spacing: tuple[float, ...]) -> list[np.ndarray]:
    """The rows and columns to show, so that a slice has its true proportions and a size that can be read."""
    sides = np.multiply(shape, spacing) / min(spacing)
    zoom = min(ceil(PANEL_MIN / sides.max()), PANEL_MAX / sides.max())
    counts = np.maximum(1, np.rint(sides * zoom).astype(int))
    return [(2 * np.arange(count) + 1) * size // (2 * count) for size, count in zip(shape, counts, strict=True)]


@kernel
def _recolor_clashes(index: np.ndarray, colors: np.ndarray) -> bool:
    """Where touching regions share a colour, move the later one to the next. Say whether any did."""
    clashed = False
    for z in range(index.shape[0]):
        for y in range(index.shape[1]):
            for x in range(index.shape[2]):
                label = index[z, y, x]
                for other in (index[z, y, max(x - 1, 0)], index[z, max(y - 1, 0), x]):
                    if other != label and min(label, other) > 0 and colors[other] == colors[label]:
                        colors[max(label, other)] = (colors[label] + 1) % COLOR_COUNT
                        clashed = True
    return clashed


@inline
def _on_outline(index: np.ndarray, z: int, y: int, x: int) -> bool:
    """Of two regions that touch, only the later draws the line between them, which keeps it thin."""
    above, below = index[z, max(y - 1, 0), x], index[z, min(y + 1, index.shape[1] - 1), x]
    left, right = index[z, y, max(x - 1, 0)], index[z, y, min(x + 1, index.shape[2] - 1)]
    return min(above, below, left, right) < index[z, y, x]


@kernel
def _paint(index: np.ndarray, colors: np.ndarray, shown: np.ndarray, picture: np.ndarray) -> None:
    stride = shown.shape[3] // 3  # 0 for grey
    for z in range(index.shape[0]):
        for y in range(index.shape[1]):
            for x in range(index.shape[2]):
                label = index[z, y, x]
                share = 0 if label == 0 else OUTLINE if _on_outline(index, z, y, x) else FILL
                for channel in range(3):
                    tint = COLORS[3 * colors[label] + channel]
                    picture[z, y, x, channel] = (shown[z, y, x, channel * stride] * (256 - share) + tint * share) >> 8
