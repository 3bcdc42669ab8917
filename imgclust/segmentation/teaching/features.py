"""What a model sees of a plane: the network's maps at two scales, and plain filters at six.

Each stays at its own size. A linear rule can be applied there and its scores enlarged, which is what makes it quick.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from imgclust.jit import kernel
from imgclust.segmentation.colour import network
from imgclust.segmentation.colour.inputs import BRIGHTNESS, HUE, Tones
from imgclust.segmentation.colour.views import MIRROR, mirror_unused

NETWORK_WEIGHTS = {1: 1.0, 2: 0.5}  # by the reduction of its inputs. Coarser maps tell strokes apart, not classes
PLAIN_STEPS, PLAIN_WEIGHT = (1, 2, 4, 8, 16, 32), 0.22
BANDS, BANDS_WEIGHT = 9, 0.4  # of brightness, so that a class may lie between two others
LOOK_STEP = 2
STRIP_VALUES = 2**17


class Map(NamedTuple):
    values: np.ndarray  # (rows, columns, features)
    step: int  # working pixels from one value to the next
    weight: float  # how freely a rule may lean on it
    one_unit: bool  # so that a feature that hardly varies can be taken to mean little


class Features(NamedTuple):
    maps: list[Map]
    outputs: np.ndarray  # the network's, for each pixel
    looks: Map  # colour and texture alone
    used: np.ndarray

    def rows(self, places: np.ndarray) -> np.ndarray:
        """All features at each (row, column)."""
        return np.hstack([sample(each, places) for each in self.maps])

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """`rows @ weights[:-1] + weights[-1]` for every pixel, as (classes, rows, columns)."""
        parts = np.split(weights, np.cumsum([each.values.shape[-1] for each in self.maps]))
        sums: dict[int, np.ndarray] = {}
        for each, part in zip(self.maps, parts, strict=False):
            product = _product(each.values, part)
            sums[each.step] = np.add(product, sums.get(each.step, 0), out=product)
        scores = sums.pop(1)
        scores += weights[-1, :, None, None]
        for step, small in sums.items():
            for plane, own in zip(scores, small, strict=True):
                add_enlarged(plane, own, step, step)
        return scores


Describe = Callable[[np.ndarray, Tones], Features]


def describe(values: np.ndarray, tones: Tones) -> Features:
    """From lattice values (rows, columns, channels), which are NaN where there are none."""
    used = ~np.isnan(values[..., 0])
    values = values if used.all() else np.nan_to_num(values)
    inputs = tones.inputs(values)
    mirror_unused(inputs, (~used).view(np.uint8))
    maps, smaller = [], inputs
    for step, weight in NETWORK_WEIGHTS.items():
        smaller = smaller if step == 1 else _halved(smaller)
        maps += [Map(each, step << level, weight, True) for level, each in enumerate(_network_maps(smaller))]
    colours = inputs[[BRIGHTNESS, HUE, HUE + 1][: values.shape[-1]]]
    if values.shape[-1] > len(colours):  # the network sees only three mixtures of them
        own = np.moveaxis(values * np.abs(tones.mixing[:, 0]).astype(np.float32), -1, 0)
        colours = np.concatenate([colours, np.arcsinh(own)])
    plain = _plain_maps(colours)
    return Features([*maps, *plain], maps[0].values, _looks(plain, len(colours)), used)


def _network_maps(inputs: np.ndarray) -> list[np.ndarray]:
    """Its outputs, and then its decoder's maps, each half the size of the one before."""
    sizes = inputs.shape[1:]
    widths = [(0, 0), *((MIRROR, MIRROR + -(size + 2 * MIRROR) % network.STRIDE) for size in sizes)]
    padded = np.pad(inputs, widths, "symmetric")
    outputs, *maps = (each[0] for each in network.run("unet", ["outputs", *network.MAPS], padded[None]))
    squares = outputs.reshape(*outputs.shape[:2], 2, -1).swapaxes(1, 2)  # it keeps each four pixels together
    return [
        np.ascontiguousarray(each[*(slice(MIRROR >> level, -(-(MIRROR + size) >> level)) for size in sizes)])
        for level, each in enumerate([squares.reshape(*padded.shape[1:], -1), *maps])
    ]


def _plain_maps(colours: np.ndarray) -> list[Map]:
    """The colours, the bands, and at each step the blurred colours, then texture, slope and both curvatures."""
    maps = [Map(np.moveaxis(colours, 0, -1), 1, PLAIN_WEIGHT / 2, False)]
    for step in PLAIN_STEPS:
        colours = colours if step == 1 else _halved(colours)
        blurred = ndimage.gaussian_filter(colours, 1, radius=2, axes=(1, 2))
        filters = np.empty((len(colours) + 4, *colours.shape[1:]), np.float32)
        filters[:-4] = blurred
        filters[-4] = np.sqrt(np.abs(ndimage.uniform_filter(np.abs(colours[0] - blurred[0]), 5)))
        _bends(np.pad(blurred[0], 1, "edge"), filters[-3:])
        maps.append(Map(np.moveaxis(filters, 0, -1), step, PLAIN_WEIGHT, False))
    nearness = 1 - np.abs(np.linspace(0, BANDS - 1, 256)[:, None] - np.arange(BANDS))
    level = (maps[1].values[..., 0].clip(-1, 1) * 127.5 + 127.5).astype(np.uint8)
    return [*maps, Map((255 * nearness.clip(0)).astype(np.uint8).take(level, 0), 1, BANDS_WEIGHT, True)]


def _looks(plain: list[Map], colours: int) -> Map:
    own = next(each for each in plain if each.step == LOOK_STEP)
    return own._replace(values=own.values[..., [*range(min(colours, 3)), -4]])


def _halved(planes: np.ndarray) -> np.ndarray:
    planes = np.pad(planes, [(0, 0), *((0, size % 2) for size in planes.shape[1:])], "edge")
    planes = planes[:, ::2] + planes[:, 1::2]
    return (planes[..., ::2] + planes[..., 1::2]) / 4


@kernel(fastmath=True)
def _bends(light: np.ndarray, out: np.ndarray) -> None:
    """The root of the slope, and the Hessian's eigenvalues. `light` has a rim of one pixel."""
    half, two = np.float32(0.5), np.float32(2)
    for y in range(out.shape[1]):
        above, here, below = light[y], light[y + 1], light[y + 2]
        for x in range(out.shape[2]):
            down, right = below[x + 1] - above[x + 1], here[x + 2] - here[x]
            yy, xx = below[x + 1] + above[x + 1] - two * here[x + 1], here[x + 2] + here[x] - two * here[x + 1]
            xy = (below[x + 2] + above[x] - below[x] - above[x + 2]) * half * half
            half_gap = np.sqrt((yy - xx) * (yy - xx) * half * half + xy * xy)
            out[0, y, x] = np.sqrt(np.sqrt(down * down + right * right))
            out[1, y, x], out[2, y, x] = (yy + xx) * half + half_gap, (yy + xx) * half - half_gap


def sample(source: Map, places: np.ndarray) -> np.ndarray:
    """The map at each (row, column) of the plane, by linear interpolation."""
    values, last = source.values, np.array(source.values.shape[:2]) - 1
    if source.step == 1:
        return values[*places.T].astype(np.float32)
    at = ((places + 0.5) / source.step - 0.5).clip(0, last)
    (top, left), (bottom, right) = np.floor(at).astype(int).T, np.ceil(at).astype(int).T
    down, across = (at % 1).astype(np.float32).T[..., None]
    upper, lower = (values[row, left] * (1 - across) + values[row, right] * across for row in (top, bottom))
    return upper * (1 - down) + lower * down


def _product(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A strip at a time, which stays in the cache while it is turned to floats."""
    rows = values.reshape(-1, values.shape[-1])
    product, count = np.empty((weights.shape[1], len(rows)), np.float32), STRIP_VALUES // rows.shape[1]
    for start in range(0, len(rows), count):
        product[:, start : start + count] = (rows[start : start + count].astype(np.float32, copy=False) @ weights).T
    return product.reshape(-1, *values.shape[:2])


@kernel
def add_enlarged(plane: np.ndarray, small: np.ndarray, tall: int, wide: int) -> None:
    """Add `small`, each of whose pixels covers `tall` by `wide`, interpolated as `sample` does it."""
    height, width = small.shape
    lefts, shares = np.empty(plane.shape[1], np.uint32), np.empty(plane.shape[1], np.float32)
    for x in range(len(lefts)):
        at = min(max((x + 0.5) / wide - 0.5, 0), width - 1)
        lefts[x], shares[x] = int(at), at - int(at)
    line = np.zeros(width + 1, np.float32)
    for y in range(len(plane)):
        at = min(max((y + 0.5) / tall - 0.5, 0), height - 1)
        upper, lower, share = small[int(at)], small[min(int(at) + 1, height - 1)], np.float32(at - int(at))
        for x in range(width):
            line[x] = upper[x] + (lower[x] - upper[x]) * share
        for x in range(len(lefts)):
            left = line[lefts[x]]
            plane[y, x] += left + (line[lefts[x] + np.uint32(1)] - left) * shares[x]
