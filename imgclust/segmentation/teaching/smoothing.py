"""From scores to chances that agree within a region: they spread along rows and columns, as far as borders let them."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.segmentation.colour.network import DOWN, DOWN_3, FRONT, OUTPUTS, RIGHT, RIGHT_3

ROUNDS = 2
SQUARE = 8


class Smoothing(NamedTuple):
    """What holds a chance back at each step."""

    reach: float  # in pixels, where nothing else does
    border: float  # the power of the network's chance of one region
    colour: float  # the weight of a change in its learned colour


# From one for hairs and specks to one for organs.
LADDER = (
    Smoothing(1.5, 1, 3),
    Smoothing(32, 0.5, 3),
    Smoothing(64, 0.5, 1),
    Smoothing(64, 0.3, 0.3),
    Smoothing(96, 0.22, 0.1),
)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the first axis. No chance is so small as to be slow to work with."""
    chances = scores - scores.max(0)
    np.exp(np.maximum(chances, -20, out=chances), out=chances)
    return np.divide(chances, chances.sum(0), out=chances)


def smooth(chances: np.ndarray, outputs: np.ndarray, smoothing: Smoothing) -> np.ndarray:
    """`chances` are (classes, rows, columns), and `outputs` the network's for the same pixels."""
    by_border = np.exp(-1 / smoothing.reach) * np.linspace(0, 1, 256) ** smoothing.border
    by_colour = np.exp(-smoothing.colour / 255 * np.arange(256 * (OUTPUTS - FRONT)))
    down, right = _passes(outputs, by_border.astype(np.float32), by_colour.astype(np.float32))
    right = _turned(right[None])[0]
    for passes in (down, right) * ROUNDS:
        chances = _turned(_sweep(chances, passes))
    return chances


def halos(places: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Where a class of object is under 3 pixels wide and lines another, as a bright cell's edge passes for a dim cell.

    `places` are each pixel's among the classes, and `objects` tells which of those are not the background.
    """
    numbers = (np.arange(1, len(objects) + 1) * objects).astype(np.uint8).take(places)
    thick = _most(~_most(~numbers) == _most(numbers))
    beside = _most(_most(numbers * thick))
    return ~thick & (numbers > 0) & (beside > 0) & (beside != numbers)


def _most(plane: np.ndarray) -> np.ndarray:
    """The maximum over 3 x 3 pixels. On bytes this is many times quicker than SciPy's filter."""
    plane = np.pad(plane, 1, "edge")
    plane = np.maximum(np.maximum(plane[:-2], plane[1:-1]), plane[2:])
    return np.maximum(np.maximum(plane[:, :-2], plane[:, 1:-1]), plane[:, 2:])


@kernel
def _turned(planes: np.ndarray) -> np.ndarray:
    """Each plane transposed, in squares that stay in the cache."""
    count, height, width = planes.shape
    turned = np.empty((count, width, height), np.float32)
    for k in range(count):
        for top in range(0, height, SQUARE):
            for left in range(0, width, SQUARE):
                for x in range(np.uint64(left), np.uint64(min(left + SQUARE, width))):
                    for y in range(np.uint64(top), np.uint64(min(top + SQUARE, height))):
                        turned[k, x, y] = planes[k, y, x]
    return turned


@kernel
def _passes(outputs: np.ndarray, by_border: np.ndarray, by_colour: np.ndarray) -> np.ndarray:
    """The share that passes from each pixel to the next one down, and to the next on its right."""
    height, width = outputs.shape[:2]
    passes = np.empty((2, height, width), np.float32)
    for y in range(height):
        above, here, below = outputs[max(y - 1, 0)], outputs[y], outputs[min(y + 1, height - 1)]
        for x in range(width):
            before, after, down, right = max(x - 1, 0), min(x + 1, width - 1), np.int64(0), np.int64(0)
            for column in range(FRONT, OUTPUTS):
                down += abs(np.int64(here[x, column]) - np.int64(below[x, column]))
                right += abs(np.int64(here[x, column]) - np.int64(here[after, column]))
            passes[0, y, x] = by_border[min(here[x, DOWN], above[x, DOWN_3])] * by_colour[down]
            passes[1, y, x] = by_border[min(here[x, RIGHT], here[before, RIGHT_3])] * by_colour[right]
    return passes


@kernel
def _sweep(chances: np.ndarray, passes: np.ndarray) -> np.ndarray:
    """Give each pixel the mean of its column, weighted by the share that passes all the way between them."""
    count, height, width = chances.shape
    sums, totals = chances.copy(), np.zeros((height, width), np.float32)
    for k in range(count):
        for y in range(1, height):
            for x in range(width):
                sums[k, y, x] += passes[y - 1, x] * sums[k, y - 1, x]
        rising = np.zeros(width, np.float32)
        for y in range(height - 1, -1, -1):
            for x in range(width):
                arrives = passes[y, x] * rising[x]
                sums[k, y, x] += arrives
                totals[y, x] += sums[k, y, x]
                rising[x] = chances[k, y, x] + arrives
    for k in range(count):
        for y in range(height):
            for x in range(width):
                sums[k, y, x] /= totals[y, x]
    return sums
