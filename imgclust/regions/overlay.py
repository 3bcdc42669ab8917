"""A picture of the regions on their scan."""

from functools import lru_cache
from math import ceil, inf, sqrt
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from imgclust.display import to_display
from imgclust.jit import inline, kernel
from imgclust.regions.labelmap import as_labels, dense_labels, look_up
from imgclust.regions.runs import find_runs
from imgclust.regions.view import Picks, Sample, View, facing_of, pick_pixels, slice_count, spread
from imgclust.scan import ChannelAxis, Scan, as_scan

# Mid-bright, so that each shows on black and on white. Each differs much from the next. The grey is for no class.
COLORS = np.frombuffer(
    bytes.fromhex("ff3b30 00b8ff ffc400 b455ff 22d046 ff4fb8 00d9b8 ff8214 4a6cff a8dc00 909090"), np.uint8
)
COLOR_COUNT = GREY = len(COLORS) // 3 - 1
FILL, OUTLINE = 56, 216  # the share of a region's colour, in 256ths
RECOLOR_PASSES = 4
SLICES, SLICE_SIDE = 16, 1024  # the most that a montage is drawn from
PANEL_MIN, PANEL_MAX, GAP = 256, 640, 4  # a montage's panels, in pixels
NUMBERED = 16  # the most regions that get their number, in a picture or a panel
TYPE_SIZE, SIDE_IN_TYPE = 12, 64  # lettering is this many pixels high, or this small beside a large picture
SEARCH_SIDE = 512  # the rows or columns in which room for numbers is sought

Classes = tuple[np.ndarray, np.ndarray]  # rising labels, and the class of each


def overlay(labels: Any, image: Any, *, channel_axis: ChannelAxis = "auto", spacing: Any = None) -> np.ndarray:
    """The image as uint8 RGB, with each region tinted and outlined in a colour unlike its neighbours'.

    Label 0 is left clear, and the largest regions are numbered. A 2-D overlay has the image's size. A volume gives a
    montage of numbered slices, spread over the depth that holds regions.
    """
    scan = as_scan(image, channel_axis, spacing)
    checked = as_labels(labels, scan.spatial_shape)
    picks = overlay_picks(scan, checked)
    return draw_overlay(View.of(Sample.of(checked, scan, picks), scan, picks))


def overlay_picks(scan: Scan, labels: np.ndarray | None = None, side: float = inf) -> Picks:
    """The pixels to draw from. Given the labels, a montage passes over empty slices. `side` limits a 2-D picture."""
    slices = np.arange(slice_count(scan))
    if len(slices) > SLICES and labels is not None:
        filled = labels.any(axis=facing_of(scan).axes[1:])
        slices = slices[filled] if filled.any() else slices
    return pick_pixels(scan, SLICE_SIDE if "Z" in scan.axes else side, spread(slices, SLICES))


def draw_overlay(view: View, classes: Classes | None = None) -> np.ndarray:
    """With `classes`, regions of one class share a colour."""
    labels, shown = view.labels, to_display(view.scan)
    if view.is_volume:
        ys, xs = _panel_grid(labels.shape[1:], (view.scan.spacing or ())[1:])
        labels, shown = labels[:, ys][:, :, xs], shown[:, ys][:, :, xs]
    index, names = dense_labels(labels)
    panels = np.empty((*index.shape, 3), np.uint8)
    _paint(index, choose_colors(index, names, classes), np.ascontiguousarray(shown), panels)
    for panel, plane in zip(panels, index, strict=True):
        _number_largest(panel, plane, names)
    return _montage(panels, view) if view.is_volume else panels[0]


def choose_colors(index: np.ndarray, names: np.ndarray, classes: Classes | None = None) -> np.ndarray:
    """For each name of `dense_labels`, its place in COLORS. A region has the same colour in all slices."""
    if classes is not None:
        kinds = look_up(*classes, names)
        return np.where(kinds > 0, (kinds - 1) % COLOR_COUNT, GREY).astype(np.uint8)
    colors = (names % COLOR_COUNT).astype(np.uint8)
    for _ in range(RECOLOR_PASSES):
        if not _recolor_clashes(index, colors):
            break
    return colors


def _montage(panels: np.ndarray, view: View) -> np.ndarray:
    count, height, width = panels.shape[0], panels.shape[1] + GAP, panels.shape[2] + GAP
    across = ceil(count / ceil(sqrt(count * width / height)))
    sheet = np.full((ceil(count / across) * height, across * width, 3), 48, np.uint8)
    for place, (number, panel) in enumerate(zip(view.picks[0], panels, strict=True)):
        _write(panel, f"{'zyx'[view.facing.axes[0]]} {number}", 0, 0)
        for letter, (down, right) in zip(view.facing.sides, [(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)], strict=False):
            _write(panel, letter, down, right)
        top, left = place // across * height, place % across * width
        sheet[top : top + height - GAP, left : left + width - GAP] = panel
    return sheet[:-GAP, :-GAP].copy()


def _number_largest(picture: np.ndarray, index: np.ndarray, names: np.ndarray) -> None:
    """Write each number inside its own region, near the middle, or not at all if it has no room."""
    step, size = ceil(max(index.shape) / SEARCH_SIDE), max(TYPE_SIZE, min(index.shape) // SIDE_IN_TYPE)
    small = index[::step, ::step]
    runs = find_runs(small)
    largest = np.argsort(-runs.pixels, kind="stable")[:NUMBERED]
    for label, start, stop in zip(runs.label[largest], *(corner[largest, 1:] for corner in runs.boxes), strict=True):
        letters = _lettering(str(names[label]), size)
        room = [-(-side // step) + (step > 1) for side in letters.shape[:2]]
        spots = _room_for(small[start[0] : stop[0], start[1] : stop[1]] == label, *room)
        if len(spots):
            top, left = (spots[((spots - spots.mean(axis=0)) ** 2).sum(axis=1).argmin()] + start) * step
            _stamp(picture[top:, left:], letters)


def _room_for(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """The top left corners of the boxes that lie wholly in the mask."""
    sums = np.zeros((mask.shape[0] + 1, mask.shape[1] + 1), np.int32)
    mask.cumsum(axis=1, dtype=np.int32).cumsum(axis=0, out=sums[1:, 1:])
    bands = sums[height:] - sums[:-height]
    return np.argwhere(bands[:, width:] - bands[:, :-width] == height * width)


def _write(panel: np.ndarray, text: str, down: float, right: float) -> None:
    """`down` and `right` run from 0 at one edge to 1 at the other."""
    letters, inner = _lettering(text, TYPE_SIZE + 1), panel[2:-2, 2:-2]
    top, left = (np.maximum(np.subtract(inner.shape[:2], letters.shape[:2]), 0) * (down, right)).astype(int)
    _stamp(inner[top:, left:], letters)


def _stamp(picture: np.ndarray, letters: np.ndarray) -> None:
    under = picture[: letters.shape[0], : letters.shape[1]]
    letters = letters[: under.shape[0], : under.shape[1]]
    under[:] = under * (1 - letters[..., 1:] / 255) + letters[..., :1]


@lru_cache(maxsize=1024)
def _lettering(text: str, size: int) -> np.ndarray:
    """White text with a black rim, as its brightness and its opacity."""
    font, rim = ImageFont.load_default(size), 1 + size // 24
    left, top, right, bottom = map(int, font.getbbox(text, stroke_width=rim))
    layers = [Image.new("L", (right - left, bottom - top)) for _ in range(2)]
    for layer, rim_shade in zip(layers, (0, 255), strict=True):
        ImageDraw.Draw(layer).text((-left, -top), text, 255, font, stroke_width=rim, stroke_fill=rim_shade)
    brightness, opacity = map(np.asarray, layers)
    return np.dstack([np.minimum(brightness, opacity), opacity])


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
                    tint, tone = np.int64(COLORS[3 * colors[label] + channel]), shown[z, y, x, channel * stride]
                    picture[z, y, x, channel] = tone + ((tint - tone) * share >> 8)
