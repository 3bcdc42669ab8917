"""The encoder's plan for one colour: where to cut it, the two new colours, and what that gains and costs."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as at

from codec.canvas import Canvas
from codec.simplify import FIRM, ONE, simplify
from codec.tree import MAX_DEPTH, Tree
from imgclust._jit import inline, kernel
from imgclust.points.lloyd import lloyd

BINS = 32
SAMPLE = 256
LLOYD_STEPS = 6
HALVING_DEPTH = MAX_DEPTH - 64  # from here, halving the widest channel reaches one colour within the depth limit

PLAN = np.dtype(
    [
        ("node", np.int32),
        ("colors", np.uint16, (2, 4)),
        ("error", np.int64),
        ("gain", np.float32),
        ("bits", np.float32),
    ],
    align=True,
)

Color = tuple[float, float, float, float]


class Picture(NamedTuple):
    samples: np.ndarray  # (plane, 4) uint16
    wishes: np.ndarray  # int16 plane: each pixel's wish for side 1 in its colour's planned split
    alpha: int  # the channel whose extremes get colours of their own, or -1
    peak: int


class Policy(NamedTuple):
    strength: float
    slope: float
    thrifty: bool
    skip_hidden: bool
    tune: np.ndarray


class Cut(NamedTuple):
    """A plane through colour space. A colour's position is `normal . colour - offset`: -1 and 1 at the two centres."""

    normal: Color
    offset: float


@inline
def _color(table: np.ndarray, row: int) -> Color:
    return float(table[at(row), 0]), float(table[at(row), 1]), float(table[at(row), 2]), float(table[at(row), 3])


@inline
def _add(a: Color, scale: float, b: Color) -> Color:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2], a[3] + scale * b[3]


@inline
def _dot(a: Color, b: Color) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


@inline
def _apart(a: Color, b: Color) -> float:
    step = _add(a, -1.0, b)
    return _dot(step, step)


ZERO = (0.0, 0.0, 0.0, 0.0)


@inline
def _between(low: Color, high: Color) -> Cut:
    normal = _add(ZERO, 2 / max(_apart(low, high), 1e-9), _add(high, -1.0, low))
    return Cut(normal, _dot(normal, _add(low, 1.0, high)) / 2)


@kernel
def plan_splits(picture: Picture, canvas: Canvas, tree: Tree, plans: np.ndarray, policy: Policy) -> None:
    """Fill in each plan for its node, and write the wishes of that node's pixels."""
    for plan in plans:
        pixels = _pixels_of(canvas, plan.node)
        color = _color(tree.colors, plan.node)
        plan.error, farthest = _survey(picture.samples, pixels, color)
        plan.gain = 0
        # Colour that cannot be seen is worth no bytes.
        if plan.error == 0 or (policy.skip_hidden and _extent(picture.samples, pixels, picture.alpha)[1] == 0):
            continue
        depth = tree.depths[plan.node]
        forced = False
        cut = Cut(ZERO, 0.0)
        if picture.alpha >= 0 and depth < 2:
            forced, cut = _alpha_cut(picture, pixels)
        if not forced:
            cut = _two_means(
                picture.samples, pixels, color, plan.error, farthest, policy.tune, canvas.nodes, canvas.stride
            )
        for attempt in range(2 if depth >= HALVING_DEPTH else 1 if forced else 0, 3):
            if attempt == 2:
                cut = _halving_cut(picture.samples, pixels)
            elif policy.thrifty and pixels.size < policy.tune[10]:
                cut = _thrifty_cut(picture.samples, pixels, color, cut, plan.colors)
                _place(picture, pixels, cut)
                if _divide(picture, canvas, pixels, color, 0.0, False, plan, policy.tune):
                    break
                continue
            _place(picture, pixels, cut)
            strength = 0.0
            if attempt == 0 and policy.strength > 0:
                T = policy.tune
                strength = (
                    policy.strength
                    * T[0]
                    * min(
                        max((policy.slope * _dot(cut.normal, cut.normal) / 4) ** T[1] if policy.slope else 1.0, T[2]),
                        T[3],
                    )
                )
                simplify(picture.wishes, canvas, tree.colors, pixels, cut.normal, cut.offset, strength, T)
                for _ in range(int(T[25])):
                    lo, hi, n = ZERO, ZERO, 0
                    for pixel in pixels:
                        sd = picture.wishes[pixel] > 0
                        c = _color(picture.samples, pixel)
                        lo, hi, n = _add(lo, 1.0 - sd, c), _add(hi, 1.0 * sd, c), n + sd
                    if 0 < n < pixels.size:
                        cut = _between(_add(ZERO, 1 / (pixels.size - n), lo), _add(ZERO, 1 / n, hi))
                        _place(picture, pixels, cut)
                        simplify(picture.wishes, canvas, tree.colors, pixels, cut.normal, cut.offset, strength, T)
            if _divide(picture, canvas, pixels, color, strength, True, plan, policy.tune):
                break
        if forced:
            plan.gain = np.inf


@kernel
def _pixels_of(canvas: Canvas, node: int) -> np.ndarray:
    pixels = np.empty(0, np.uint32)
    for filling in range(2):
        count = 0
        for start in canvas.heads[node]:
            while start:
                pixel = start
                while canvas.nodes[at(pixel)] == node:
                    if filling:
                        pixels[at(count)] = pixel
                    count, pixel = count + 1, pixel + 1
                start = canvas.links[at(start)]
        if not filling:
            pixels = np.empty(count, np.uint32)
    return pixels


@inline
def _survey(samples: np.ndarray, pixels: np.ndarray, color: Color) -> tuple[float, Color]:
    """The squared error of showing the pixels in one colour, and the colour that is served worst."""
    error, worst, farthest = 0, -1.0, pixels[0]
    for pixel in pixels:
        distance = _apart(_color(samples, pixel), color)
        error += np.int64(distance)
        if distance > worst:
            worst, farthest = distance, pixel
    return error, _color(samples, farthest)


@kernel
def _two_means(
    samples: np.ndarray, pixels: np.ndarray, color: Color, error: float, farthest: Color, T, nodes, stride
) -> Cut:
    # Half of a pixel's chance to be drawn is its share of the error, so that thin lines and small marks are seen.
    size = min(pixels.size, int(T[11]))
    points, weights = np.empty((size, 4)), np.empty(size)
    count, due, mean = 0, 0.5, ZERO
    by_error, by_count = (0.0, 1.0) if size == pixels.size else (size / 2 / error, size / 2 / pixels.size)
    mass = 0.0
    drawn = np.empty(size, np.int64)
    for pixel in pixels:
        point = _color(samples, pixel)
        chance = by_count + by_error * _apart(point, color)
        due -= min(chance, 1.0)
        if due < 0 and count < size:
            due += 1
            drawn[count] = pixel
            points[count, 0], points[count, 1], points[count, 2], points[count, 3] = point
            weights[count] = 1 / min(chance, 1.0)
            mean, mass = _add(mean, weights[count], point), mass + weights[count]
            count += 1
    mean = _add(ZERO, 1 / mass, mean)
    centers = np.zeros((2, 4))
    axes = np.zeros((4, 4))
    bins = np.empty((BINS + 1, 6))
    best, best_axis, best_at = -1.0, ZERO, 0.0
    for candidate in range(int(T[21])):
        axis = _add(farthest, -1.0, mean)
        if candidate == 1:
            axis = _add(axis, 1.0, (0.3, -0.2, 0.1, 0.0))
        for _ in range(4 if candidate < 3 else 0):  # power iteration, towards the principal axis
            for earlier in range(candidate):
                axis = _add(axis, -_dot(axis, _color(axes, earlier)), _color(axes, earlier))
            pull = ZERO
            for index in range(count):
                offset = _add(_color(points, index), -1.0, mean)
                pull = _add(pull, weights[index] * _dot(offset, axis), offset)
            axis = _add(ZERO, 1 / max(np.sqrt(_dot(pull, pull)), 1e-9), pull)
        axes[candidate, 0], axes[candidate, 1], axes[candidate, 2], axes[candidate, 3] = axis
        low, high = np.inf, -np.inf
        for index in range(count):
            v = _dot(_color(points, index), axis)
            low, high = min(low, v), max(high, v)
        if high - low < 1e-6:
            continue
        scale = (BINS - 1e-3) / (high - low)
        bins[:] = 0
        for index in range(count):
            point, w = _color(points, index), weights[index]
            v = (_dot(point, axis) - low) * scale
            row = int(v)
            for channel in range(4):
                bins[row, channel] += w * (point[channel] - mean[channel])
            bins[row, 4] += w
            pixel = drawn[index]
            for other in (pixel + 1, pixel + stride, pixel - 1, pixel - stride):
                if nodes[other] == nodes[pixel]:
                    u = min(max((_dot(_color(samples, other), axis) - low) * scale, 0), BINS - 1e-3)
                    # crossings of each threshold, spread linearly
                    for e, sg in ((min(u, v), w / 2), (max(u, v), -w / 2)):
                        e = max(e - 0.5, 0.0)
                        r = int(e)
                        bins[r, 5] += sg * (1 - (e - r))
                        bins[r + 1, 5] += sg * (e - r)
        pull, below, edges = ZERO, 0.0, 0.0
        for row in range(BINS - 1):
            pull, below, edges = _add(pull, 1.0, _color(bins, row)), below + bins[row, 4], edges + bins[row, 5]
            gain = _dot(pull, pull) * mass / max(below * (mass - below), 1e-9)
            score = gain / (max(edges, 0) + T[23] + T[24] * min(below, mass - below)) ** T[22]
            if score > best:
                best, best_axis, best_at = score, axis, low + (row + 1) / scale
                for channel in range(4):
                    centers[0, channel] = mean[channel] + pull[channel] / below
                    centers[1, channel] = mean[channel] - pull[channel] / (mass - below)
    if T[12] < 0 and best > 0:
        normal = _add(ZERO, 2 / _dot(best_axis, _add(_color(centers, 1), -1.0, _color(centers, 0))), best_axis)
        return Cut(normal, best_at * _dot(normal, best_axis) / _dot(best_axis, best_axis))
    lloyd(points[:count], weights[:count], centers, max(0, int(T[12])))
    return _between(_color(centers, 0), _color(centers, 1))


@inline
def _channel_cut(channel: int, threshold: float) -> Cut:
    return Cut((2.0 * (channel == 0), 2.0 * (channel == 1), 2.0 * (channel == 2), 2.0 * (channel == 3)), 2 * threshold)


@inline
def _extent(samples: np.ndarray, pixels: np.ndarray, channel: int) -> tuple[int, int]:
    low, high = 1 << 16, 0
    for pixel in pixels:
        low, high = min(low, np.int64(samples[pixel, channel])), max(high, np.int64(samples[pixel, channel]))
    return low, high


@inline
def _alpha_cut(picture: Picture, pixels: np.ndarray) -> tuple[bool, Cut]:
    """Whether fully transparent or fully opaque pixels are mixed with others, and the cut that parts them."""
    low, high = _extent(picture.samples, pixels, picture.alpha)
    return low < high and (low == 0 or high == picture.peak), _channel_cut(
        picture.alpha, 0.5 if low == 0 else high - 0.5
    )


@inline
def _halving_cut(samples: np.ndarray, pixels: np.ndarray) -> Cut:
    widest, cut = -1, Cut(ZERO, 0.0)
    for channel in range(4):
        low, high = _extent(samples, pixels, channel)
        if high - low > widest:
            widest, cut = high - low, _channel_cut(channel, (low + high) // 2 + 0.5)
    return cut


@kernel(_nrt=False)
def _thrifty_cut(samples: np.ndarray, pixels: np.ndarray, color: Color, cut: Cut, colors: np.ndarray) -> Cut:
    """Pick two of the pixels' own colours, the present one among them if it can be: then a split sends just one."""
    for side in range(2):
        mean, count = ZERO, 0
        for pixel in pixels:
            point = _color(samples, pixel)
            if (_dot(cut.normal, point) > cut.offset) == side:
                mean, count = _add(mean, 1.0, point), count + 1
        mean, least, best = _add(ZERO, 1 / max(count, 1), mean), np.inf, pixels[0]
        for pixel in pixels:
            point = _color(samples, pixel)
            distance = -1.0 if point == color else _apart(point, mean)
            if (_dot(cut.normal, point) > cut.offset) == side and distance < least:
                least, best = distance, pixel
        for channel in range(4):
            colors[side, channel] = samples[best, channel]
    return _between(_color(colors, 0), _color(colors, 1))


@kernel(_nrt=False)
def _place(picture: Picture, pixels: np.ndarray, cut: Cut) -> None:
    for pixel in pixels:
        position = _dot(cut.normal, _color(picture.samples, pixel)) - cut.offset
        picture.wishes[pixel] = np.int16(min(max(position * ONE, -FIRM), FIRM))


@kernel(_nrt=False)
def _divide(
    picture: Picture, canvas: Canvas, pixels: np.ndarray, color: Color, strength: float, fit: bool, plan: np.void, T
) -> bool:
    """Finish a plan from the signs of its pixels' positions, and turn those into wishes. False if it is no split."""
    samples, wishes, _, _ = picture
    nodes, stride = canvas.nodes, canvas.stride
    low, high, count, edges = ZERO, ZERO, 0, 0
    for pixel in pixels:
        side = wishes[pixel] > 0
        offset = _add(_color(samples, pixel), -1.0, color)
        low, high, count = _add(low, 1.0 - side, offset), _add(high, 1.0 * side, offset), count + side
        for other in (at(pixel + 1), at(pixel + stride)):
            edges += (nodes[other] == plan.node) & ((wishes[other] > 0) != side)
    if count == 0 or count == pixels.size:
        return False
    gain = 0.0
    for side, (pull, size) in enumerate(((low, pixels.size - count), (high, count))):
        if fit:
            for channel in range(4):
                plan.colors[side, channel] = np.uint16(color[channel] + pull[channel] / size + 0.5)
        move = _add(_color(plan.colors, side), -1.0, color)
        gain += 2 * _dot(move, pull) - size * _dot(move, move)
    if _color(plan.colors, 0) == _color(plan.colors, 1):
        return False
    plan.gain = max(gain, 1e-3)
    share = count / pixels.size
    plan.bits = (
        T[13] * edges
        + T[14] * pixels.size * -(share * np.log2(share) + (1 - share) * np.log2(1 - share))
        + T[15]
        + T[16] * min(count, pixels.size - count) ** 0.5
    )

    # The half that changes less keeps the palette index.
    sign = 1
    if _apart(_color(plan.colors, 1), color) < _apart(_color(plan.colors, 0), color):
        sign = -1
        for channel in range(4):
            plan.colors[0, channel], plan.colors[1, channel] = plan.colors[1, channel], plan.colors[0, channel]
    scale = T[7] / strength if strength else 1e6
    lowest = highest = pixels[0]
    least, most = np.inf, -np.inf
    for pixel in pixels:
        position = sign * (wishes[pixel] - 0.5) / ONE
        wishes[pixel] = np.int16(min(max(position * scale * 16, -FIRM), FIRM))
        if position < least:
            least, lowest = position, pixel
        if position > most:
            most, highest = position, pixel
    wishes[lowest], wishes[highest] = -FIRM, FIRM  # whatever the coder saves, each side keeps a pixel
    return True
