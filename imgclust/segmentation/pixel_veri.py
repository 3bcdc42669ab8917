"""Plain VERI on an image's (colour, position) points, exactly.

Distance in the image bounds distance between points, so a window around each pixel holds all that matters to it.
Where colours differ so much that the windows grow large, a k-d tree takes over.
"""

from typing import Any

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import BALLS_REACH, squared
from imgclust.points.links import build_field, components
from imgclust.scan import ChannelAxis, as_scan
from imgclust.unionfind import number_sets, union

WINDOW_BUDGET = 600  # pixels looked at for each pixel, on average, at which the tree becomes faster
BLOCK_PIXELS = 20_000

Shape = tuple[int, int, int]


def pixel_veri(
    image: Any, color_scale: float = 2, *, channel_axis: ChannelAxis = "auto", mask: Any = None
) -> np.ndarray:
    """Label the components of VERI on the points (samples / color_scale, [z,] y, x), as int32 from 1 in raster order.

    Every component has its own label, single pixels included. A larger `color_scale` makes colour matter less, and so
    gives fewer regions. Pixels that are not finite, or False in `mask`, take no part and get 0.
    """
    scan = as_scan(image, channel_axis)
    if not 0 < color_scale < np.inf:
        raise ValueError(f"color_scale must be a positive number, not {color_scale}")
    shape = scan.spatial_shape
    colors = np.divide(np.asarray(scan.samples), color_scale, dtype=np.float64, order="C")
    colors = colors.reshape(-1, colors.shape[-1])
    used = np.isfinite(colors).all(1)
    if mask is not None:
        if np.shape(mask) != shape:
            raise ValueError(f"the mask has shape {np.shape(mask)}, and the image {shape}")
        used &= np.asarray(mask, bool).ravel()
    colors[~used] = np.nan  # fails every comparison

    labels = np.zeros(len(colors), np.int32)
    component = _by_windows(colors, (1, *shape)[-3:])
    if component is None:
        points = np.column_stack([colors[used], *np.nonzero(used.reshape(shape))])
        labels[used] = components(build_field(np.ascontiguousarray(points))) + 1
    else:
        labels[used] = np.cumsum(np.bincount(component[used]) > 0, dtype=np.int32)[component[used]]
    return labels.reshape(shape)


def _by_windows(colors: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Each pixel's component, or None if the windows would cost too much."""
    reach, parent = np.empty(len(colors)), np.arange(len(colors), dtype=np.int32)
    if not all(map_blocks(lambda b: _find_reach(colors, shape, reach, b.start, b.stop), len(colors), BLOCK_PIXELS)):
        return None

    def link_inside(block: slice) -> slice:
        _link(colors, shape, reach, parent, block, block.start, block.stop)
        return block

    # Threads keep to their own blocks of `parent`; links between blocks follow.
    for block in map_blocks(link_inside, len(colors), BLOCK_PIXELS)[:-1]:
        _link(colors, shape, reach, parent, block, block.stop, len(colors))
    number_sets(parent)
    return parent


@inline
def _radius(length: float, shape: Shape) -> int:
    """The most whole steps that fit in a squared length and in the image."""
    return int(min(np.sqrt(length), max(shape[0], shape[1], shape[2])))


@inline
def _around(center: int, radius: int, size: int) -> tuple[int, int]:
    return max(0, center - radius), min(size, center + radius + 1)


@inline
def _step(z: int, y: int, x: int, shape: Shape) -> tuple[int, int, int]:
    """The next position in raster order."""
    if x + 1 < shape[2]:
        return z, y, x + 1
    return (z, y + 1, 0) if y + 1 < shape[1] else (z + 1, 0, 0)


@inline
def _position(pixel: int, shape: Shape) -> tuple[int, int, int]:
    return pixel // (shape[1] * shape[2]), pixel // shape[2] % shape[1], pixel % shape[2]


@inline
def _window_size(radius: int, shape: Shape) -> int:
    side = 2 * radius + 1
    return min(side, shape[0]) * min(side, shape[1]) * min(side, shape[2])


@inline
def _nearest(colors: np.ndarray, shape: Shape, pixel: int, at: Shape, radius: int, least: float) -> float:
    """The least of `least` and the squared distances to the other pixels in a window."""
    z, y, x = at
    left, right = _around(x, radius, shape[2])
    for plane in range(*_around(z, radius, shape[0])):
        for row in range(*_around(y, radius, shape[1])):
            apart, origin = (plane - z) ** 2 + (row - y) ** 2, (plane * shape[1] + row) * shape[2]
            if apart < least:
                for column in range(left, right):
                    distance = apart + (column - x) ** 2 + squared(colors, pixel, colors, origin + column)
                    least = distance if (distance > 0) & (distance < least) else least
    return least


@kernel
def _find_reach(colors: np.ndarray, shape: Shape, reach: np.ndarray, start: int, stop: int) -> bool:
    """Find each pixel's longest possible link, squared. False once these windows and the links' pass the budget."""
    budget = WINDOW_BUDGET * (stop - start) + 4 * len(colors)  # a lone hot pixel may look at the whole image
    z, y, x = _position(start, shape)
    for pixel in range(start, stop):
        least, searched, needed = (0.0, 0, 0) if np.isnan(colors[pixel, 0]) else (np.inf, 0, 1)
        while searched < needed:
            searched = min(needed, 2 * searched + 1)
            least = _nearest(colors, shape, pixel, (z, y, x), searched, least)
            needed = _radius(least, shape)
            budget -= _window_size(searched, shape)
        reach[pixel] = BALLS_REACH * least
        budget -= _window_size(_radius(reach[pixel], shape), shape) // 2
        if budget < 0:
            return False
        z, y, x = _step(z, y, x, shape)
    return True


@kernel
def _link(
    colors: np.ndarray, shape: Shape, reach: np.ndarray, parent: np.ndarray, block: slice, start: int, stop: int
) -> None:
    """Join the pixels of `block` to those that they link to among the later ones from `start` to `stop`."""
    z, y, x = _position(block.start, shape)
    for pixel in range(block.start, block.stop):
        own, root = reach[pixel], pixel
        radius = _radius(own, shape)
        if pixel + radius * ((shape[0] > 1) * shape[1] * shape[2] + shape[2] + 1) >= start:
            left, right = _around(x, radius, shape[2])
            for plane in range(z, min(shape[0], z + radius + 1)):
                for row in range(y if plane == z else max(0, y - radius), min(shape[1], y + radius + 1)):
                    apart, origin = (plane - z) ** 2 + (row - y) ** 2, (plane * shape[1] + row) * shape[2]
                    if apart > own:
                        continue
                    for other in range(max(origin + left, pixel + 1, start), min(origin + right, stop)):
                        distance = apart + (other - origin - x) ** 2 + squared(colors, pixel, colors, other)
                        at = np.uint64(other)
                        if (distance <= min(own, reach[at])) & (parent[at] != root):
                            root = union(parent, root, other)
        z, y, x = _step(z, y, x, shape)
