"""Finding the strokes in a painted copy of a picture, and numbering their colours."""

import colorsys
from collections.abc import Iterable

import numpy as np
from PIL import ImageColor
from scipy import ndimage

from imgclust.scan import Scan

Colour = tuple[int, int, int]

MOST_COLOURS = 32
SAME = 8  # out of 255: two programs' readings of one picture differ by no more
TINT = 40  # a colour's channels differ by more than this, and a grey's do not
SHADE = 32  # colours that differ by no more than this are one paint
FRINGE = 2  # pixels round a stroke, where a soft brush mixes it with the picture
NAMES = "black white grey red orange yellow green cyan blue purple magenta pink brown".split()  # noqa: SIM905
VIVID = [{"green": "#00c000", "brown": "#804010", "purple": "#8000c0"}.get(name, name) for name in NAMES]


def eight_bit(scan: Scan) -> np.ndarray | None:
    """The scan's RGB as a paint program would show it, if that can be told."""
    samples = scan.samples[..., : scan.samples.shape[-1] - scan.alpha]
    if samples.dtype not in (np.uint8, np.uint16) or samples.shape[-1] not in (1, 3):
        return None
    return np.broadcast_to(np.asarray(samples >> 8 * (samples.itemsize - 1), np.int16), (*scan.spatial_shape, 3))


def changed_from(copy: np.ndarray, picture: np.ndarray | None) -> np.ndarray | None:
    """The pixels in which the copy differs, or None if it is no copy of this picture."""
    if picture is None:
        return None
    changed = np.abs(copy - picture).max(-1) > SAME
    telling = (
        np.abs(picture - np.median(picture.reshape(-1, 3), 0)).max(-1) > 2 * SAME
    )  # a blank layer matches the rest
    is_flat = len(np.unique(copy[..., 0][~changed])) <= SAME
    return None if changed[telling].sum() * 2 >= telling.sum() or (is_flat and not is_tinted(copy).any()) else changed


def is_tinted(colours: np.ndarray) -> np.ndarray:
    return np.ptp(colours, axis=-1) > TINT


def find_paints(copy: np.ndarray, painted: np.ndarray) -> tuple[np.ndarray, list[Colour]]:
    """The number of each painted pixel's colour, from 1, and those colours in the order of `in_order`."""
    colours: list[Colour] = []
    numbers, left = np.zeros(painted.shape, np.uint8), painted.copy()
    while left.any():
        if len(colours) == MOST_COLOURS:
            raise ValueError("it is not the picture with a few flat colours on it; paint on an unchanged or grey copy")
        codes, counts = np.unique(copy[left] @ [1 << 16, 1 << 8, 1], return_counts=True)
        red, green, blue = int(codes[counts.argmax()]).to_bytes(3)
        colours.append((red, green, blue))
        own = painted & (numbers == 0)
        own[own] = np.abs(copy[own] - colours[-1]).max(-1) <= SHADE
        numbers[own] = len(colours)
        left &= ~ndimage.maximum_filter(own, 2 * FRINGE + 1, axes=(-2, -1))
    ordered = in_order(colours)
    return np.array([0, *(ordered.index(each) + 1 for each in colours)], np.uint8)[numbers], ordered


def in_order(colours: Iterable[Colour]) -> list[Colour]:
    """One of each paint, as in a rainbow from red, and then the greys from black."""
    distinct: list[Colour] = []
    for colour in colours:
        if all(np.abs(np.subtract(colour, other)).max() > SHADE for other in distinct):
            distinct.append(colour)

    def place(colour: Colour) -> tuple[float, int]:
        hue = (colorsys.rgb_to_hsv(*colour)[0] + 1 / 24) % 1  # a red may lean towards blue
        return hue if is_tinted(np.array(colour)) else 1, sum(colour)

    return sorted(distinct, key=place)


def nearest(colour: tuple[int, ...], colours: Iterable[tuple[int, ...]]) -> int:
    return int(((np.array(list(colours)) - colour[:3]) ** 2).sum(1).argmin())


def name_of(colour: Colour) -> str:
    return f"{NAMES[nearest(colour, map(ImageColor.getrgb, VIVID))]} (#{bytes(colour).hex()})"
