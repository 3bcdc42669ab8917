"""A series of stages as an animation. Frames are written one at a time, since Pillow's writers would hold them all."""

import struct
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np
from imagecodecs import deflate_encode
from PIL import GifImagePlugin, Image

from codec.decoding.stage import Stage
from codec.export.screen import screen_colors
from imgclust.io import png
from imgclust.regions.sums import region_sums
from imgclust.scan import Scan

FIRST_MS, SHORTEST_MS, LAST_MS = 500, 50, 2500
GIF_COLORS, GIF_SIDE = 256, 65535
GIF_KEEP, GIF_CLEAR = 1, 2  # what becomes of a frame before the next
APNG_REPLACE, APNG_OVER = 0, 1
PACKED = np.uint32  # RGBA as one number; 0 is clear


class Frame(NamedTuple):
    """The box in which a stage differs from the one before."""

    x: int
    y: int
    labels: np.ndarray
    colors: np.ndarray  # for each label, RGBA as one number
    changed: np.ndarray  # for each label


def write_apng(file: IO[bytes], stages: Sequence[Stage]) -> None:
    """Write a looping 8-bit RGBA animation with a frame for each stage."""
    convert = screen_colors(stages[-1])
    palettes = [convert(stage.palette) for stage in stages]
    opaque = all((palette[:, 3] == 255).all() for palette in palettes)
    for index, (x, y, labels, colors, changed) in enumerate(_frames(stages, palettes)):
        pixels = (colors * changed if opaque else colors)[labels]
        height, width = pixels.shape
        if index == 0:
            file.write(png.opening((height, width, 4), 8, None))
            file.write(png.chunk(b"acTL", struct.pack(">II", len(stages), 0)))
        timing = _duration(index, len(stages)), 1000, 0, APNG_OVER if opaque and index else APNG_REPLACE
        file.write(png.chunk(b"fcTL", struct.pack(">5I2H2B", max(0, 2 * index - 1), width, height, x, y, *timing)))
        rows = bytearray(height * (1 + 4 * width))  # each starts with its filter, none
        np.frombuffer(rows, np.uint8).reshape(height, -1)[:, 1:] = pixels.view(np.uint8)
        data = bytes(deflate_encode(rows, level=4))
        file.write(png.chunk(b"fdAT", struct.pack(">I", 2 * index) + data) if index else png.chunk(b"IDAT", data))
    file.write(png.chunk(b"IEND", b""))


def write_gif(file: IO[bytes], stages: Sequence[Stage]) -> Stage:
    """Write a looping GIF of the stages whose colours it can hold, and return the last of them.

    A GIF's pixels are opaque or clear, so those under half opaque become clear.
    """
    convert = screen_colors(stages[-1])
    palettes = []
    for stage in stages:
        rgba = convert(stage.palette)
        rgba[:, 3] = np.where(rgba[:, 3] < 128, 0, 255)
        rgba[rgba[:, 3] == 0] = 0
        if len(np.unique(rgba.view(PACKED))) > GIF_COLORS:
            break
        palettes.append(rgba)
    stages = stages[: len(palettes)]
    # Only wiping the canvas can make a pixel clear again, so such frames are whole.
    wipe = not all(palette[:, 3].all() for palette in palettes)
    for index, frame in enumerate(_frames(stages, palettes, whole=wipe)):
        image, clear = _indexed(frame)
        if index == 0:
            if max(image.size) > GIF_SIDE:
                raise ValueError(f"a GIF has at most {GIF_SIDE:,} pixels along a side; use .apng")
            file.writelines(GifImagePlugin.getheader(image.copy(), info={"loop": 0})[0])
        options = {"duration": _duration(index, len(stages)), "disposal": GIF_CLEAR if wipe else GIF_KEEP}
        file.writelines(
            GifImagePlugin.getdata(image, frame[:2], include_color_table=True, transparency=clear, **options)
        )
    file.write(b";")
    return stages[-1]


def _indexed(frame: Frame) -> tuple[Image.Image, int | None]:
    """The frame as a palette image, and the index of its clear and unchanged pixels if there is room for one."""
    colors = np.union1d(frame.colors, np.zeros(1, PACKED))[-GIF_COLORS:]
    indices = colors.searchsorted(frame.colors).astype(np.uint8)
    image = Image.fromarray((indices if colors[0] else indices * frame.changed)[frame.labels])
    image.putpalette(colors.view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
    return image, None if colors[0] else 0


def _frames(stages: Sequence[Stage], palettes: list[np.ndarray], whole: bool = False) -> Iterator[Frame]:
    """Splits are nested, so the last stage's labels serve all, each with its own colour for them."""
    if stages[-1].is_finish:  # no split led to it
        yield from _frames(stages[:-1], palettes[:-1], whole)
        labels = stages[-1].labels.reshape(stages[-1].header.shape[-2:])
        yield Frame(0, 0, labels, palettes[-1].view(PACKED).ravel(), np.ones(len(palettes[-1]), bool))
        return
    labels = stages[-1].labels.reshape(stages[-1].header.shape[-2:])
    boxes = region_sums(labels + 1, Scan(labels, "YX"))
    before = None
    for colors in _colors_by_label(stages[-1].parents, palettes):
        changed = np.ones(len(colors), bool) if whole or before is None else colors != before
        top, left, bottom, right = 0, 0, 1, 1  # a frame cannot be empty
        if (rows := changed[boxes.label - 1]).any():  # a slice may lack some of a volume's colours
            (top, left), (bottom, right) = boxes.start[rows].min(axis=0), boxes.stop[rows].max(axis=0)
        yield Frame(int(left), int(top), labels[top:bottom, left:right], colors, changed)
        before = colors


def _colors_by_label(parents: np.ndarray, palettes: list[np.ndarray]) -> Iterator[np.ndarray]:
    for palette in palettes:
        origin = np.append(np.arange(len(palette)), parents[len(palette) :])
        while origin.max() >= len(palette):
            origin = origin[origin]
        yield palette.view(PACKED).ravel()[origin]


def _duration(index: int, count: int) -> int:
    """Early splits change much, and get time to be seen."""
    return LAST_MS if index == count - 1 else max(SHORTEST_MS, 10 * round(FIRST_MS / 10 * 0.88**index))
