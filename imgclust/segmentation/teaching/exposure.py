"""Telling another exposure from other contents.

Stretching each image to its own range would turn an empty well's noise into objects, and dim cells into bright ones.
So an image is rescaled only as far as most of the signs agree: its range, its noise and its background's level.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour.lattice import Lattice, spread
from imgclust.segmentation.tiled.blocks import make_grid
from imgclust.segmentation.tiled.windows import USED, Windows, read_window

PATCHES, SIDE = 8000, 3  # squares that are sampled from an image
TAIL = 0.002  # of them, at each end, lie outside its range
LOW, MIDDLE, HIGH = range(3)
NEAR_END = 0.3  # of the range: a background within this of an end is found at that end in every image
TELLING = 0.02  # of the range: a background nearer to zero than this says nothing about gain
NEAR = 1.4  # two signs that differ by less than this factor agree
LOUDEST = 0.04  # of the range: noise below this passes for no object
BEND_PER_SD = 3.35  # in Gaussian noise, by the measure in `levels_of`


class Levels(NamedTuple):
    """An image's values, in its own units. Each has a column for every channel."""

    marks: np.ndarray  # LOW, MIDDLE and HIGH
    noise: np.ndarray  # its SD

    @property
    def span(self) -> np.ndarray:
        return self.marks[HIGH] - self.marks[LOW]


def sample_patches(windows: Windows, shape: tuple[int, ...], plane: tuple[int, int]) -> np.ndarray:
    """Small squares in that plane, spread over the pixels in use: (patches, SIDE, SIDE, channels), or none."""
    boxes = make_grid(shape).boxes().values()
    return np.concatenate(list(windows.map("sampling", [(box, partial(_patches, shape, plane)) for box in boxes])))


def _patches(shape: tuple[int, ...], plane: tuple[int, int], scan: Scan) -> np.ndarray:
    samples, states = read_window(scan)
    count = math.ceil(PATCHES * states.size / math.prod(shape))
    centres = np.flatnonzero(states == USED)
    places = [at[:, None, None] for at in np.unravel_index(centres[spread(len(centres), count)], states.shape)]
    for axis, steps in zip(plane, np.indices((SIDE, SIDE)) - SIDE // 2, strict=True):
        places[axis] = (places[axis] + steps).clip(0, states.shape[axis] - 1)
    return samples[*places][(states[*places] == USED).all((1, 2))].astype(float)


def levels_of(patches: np.ndarray) -> Levels:
    if not len(patches):
        return Levels(np.zeros((3, patches.shape[-1])), np.zeros(patches.shape[-1]))
    bends = np.sort(np.abs(np.diff(np.diff(patches, 2, 1), 2, 2))[:, 0, 0], 0)  # 0 on any slope or straight edge
    noise = bends[: math.ceil(0.8 * len(bends))].mean(0) / BEND_PER_SD
    return Levels(np.quantile(patches.mean((1, 2)), [TAIL, 0.5, 1 - TAIL], axis=0), noise)


def ground_of(levels: Levels, background: np.ndarray) -> np.ndarray:
    """For each channel, the level that stands for a background of this value, however little of it an image has."""
    above, below = background - levels.marks[LOW], levels.marks[HIGH] - background
    return np.select([above <= NEAR_END * levels.span, below <= NEAR_END * levels.span], [LOW, HIGH], MIDDLE)


def match(lattice: Lattice, taught: Levels, ground: np.ndarray, own: Levels) -> Lattice:
    """The lattice that gives an image with its `own` levels the values that `lattice` gave the taught one."""
    channels = np.arange(len(ground))
    before, now = taught.marks[ground, channels], own.marks[ground, channels]
    by_span = _ratio(own.span, taught.span, 1)
    by_noise = _ratio(own.noise, taught.noise, by_span)
    by_ground = _ratio(now * (np.abs(before) > TELLING * taught.span), before, np.nan)
    # A level that moved by itself is an offset. Then the range decides, short of making noise look like objects.
    quiet = _ratio(own.noise, np.maximum(2 * taught.noise, LOUDEST * taught.span), 0)
    otherwise = np.where(_near(by_noise, 1), 1, np.maximum(by_span, quiet))
    by_ground = np.where(_near(by_ground, by_noise) | _near(by_ground, 1), by_ground, otherwise)
    gain = np.median([by_span, by_noise, by_ground], 0)
    shifts = own.marks - gain * taught.marks
    # An end of the range is surely the background's level only where much of the image lies at it.
    gaps = np.maximum(np.abs(own.marks[MIDDLE] - now) / gain, np.abs(taught.marks[MIDDLE] - before))
    sure = (ground != MIDDLE) & (gaps <= NEAR_END * taught.span)
    third = np.where(ground == MIDDLE, shifts[MIDDLE], 0)
    shift = np.where(sure, shifts[ground, channels], np.median([shifts[LOW], shifts[HIGH], third], 0))
    return Lattice(lattice.origin * gain + shift, lattice.gain / gain)


def _near(ratio: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    return (ratio < NEAR * other) & (other < NEAR * ratio)


def _ratio(now: np.ndarray, before: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    known = np.sign(now) * np.sign(before) > 0
    return np.where(known, now / np.where(known, before, 1), otherwise)
