"""The encoder's plan for one colour: its two halves, and what splitting them gains and costs."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as at

from codec.canvas import Canvas
from codec.color import ZERO, add, apart, dot, get, put
from codec.cuts import Cut, between, channel_cut, halving_cut, two_means
from codec.region import Picture, Region, extent, survey
from codec.simplify import ONE, simplify
from codec.tree import MAX_DEPTH, Tree
from imgclust._jit import inline, kernel

HALVING_DEPTH = MAX_DEPTH - 64
FIRM = 30000  # a wish that no saving overrides
OBEY = 1 << 20  # the scale at which every wish is firm

PLAN = np.dtype(
    [
        ("node", np.int32),
        ("size", np.int32),  # in pixels; an upper bound until the plan is made
        ("error", np.int64),
        ("colors", np.uint16, (2, 4)),
        ("gain", np.float32),  # 0 if there is nothing to split, and infinite if the split must be made
        ("bits", np.float32),  # a guess
        ("scale", np.int32),  # turns wishes into 4096ths of a bit; negative if the kept colour is the higher
        ("marked", bool),  # some pixel stands far out from the rest
    ],
    align=True,
)


class Policy(NamedTuple):
    strength: float  # of simplification
    slope: float  # the error that a bit removes at this point of the stream; 0 if unknown
    thrift: float
    steps: int
    own_colors: bool
    marks: bool
    alpha: int  # the channel whose extremes get colours of their own, or -1
    peak: int
    skip_hidden: bool
    tune: np.ndarray


@kernel
def plan_splits(picture: Picture, canvas: Canvas, tree: Tree, plans: np.ndarray, policy: Policy) -> None:
    """Fill in each plan for its node, and write the wishes of that node's pixels."""
    samples, T = picture.samples, policy.tune
    for plan in plans:
        region = survey(picture, canvas, np.int64(plan.node), get(tree.colors, plan.node), np.int64(plan.size))
        plan.size, plan.error, plan.gain = region.size, region.error, 0
        plan.marked = apart(region.farthest, region.color) > max(
            25 * region.error / region.size, (policy.peak / 12) ** 2
        )
        low, high = extent(samples, region, policy.alpha) if policy.alpha >= 0 else (1, 1)
        if region.error == 0 or (high == 0 and policy.skip_hidden):
            continue
        forced = low < high and (low == 0 or high == policy.peak)
        mark = policy.marks and plan.marked
        strength, fit = 0.0, True
        if forced:
            cut = channel_cut(policy.alpha, 0 if low == 0 else high - 1)
        elif mark:
            cut = between(region.color, region.farthest)
        else:
            cut = two_means(samples, canvas, region, policy.thrift, policy.steps, T)
            if policy.own_colors and region.size < T[10]:
                cut, fit = _pick_own_colors(samples, region, cut, plan.colors), False
            else:
                closeness = policy.slope * dot(cut.normal, cut.normal) / 4 if policy.slope else 1.0
                strength = policy.strength * T[0] * min(closeness ** T[1], T[3])
        for attempt in range(2 if tree.depths[plan.node] >= HALVING_DEPTH else 0, 3):
            if attempt == 2:
                cut, fit = halving_cut(samples, region), True
            if _divide(picture, canvas, tree.colors, region, cut, 0.0 if attempt else strength, fit, plan, T):
                break
        if forced:
            plan.gain = np.inf
        elif mark:
            plan.bits = 1e-6


@kernel(_nrt=False)
def _pick_own_colors(samples: np.ndarray, region: Region, cut: Cut, colors: np.ndarray) -> Cut:
    """Pick two of the pixels' own colours, the present one among them if it can be: then a split sends just one."""
    for side in range(2):
        mean, count = ZERO, 0
        for start in region.starts:
            point = get(samples, start)
            if (dot(cut.normal, point) > cut.offset) == side:
                mean, count = add(mean, 1.0, point), count + 1
        mean, least, best = add(ZERO, 1 / max(count, 1), mean), np.inf, region.farthest
        for start in region.starts:
            point = get(samples, start)
            distance = -1.0 if point == region.color else apart(point, mean)
            if (dot(cut.normal, point) > cut.offset) == side and distance < least:
                least, best = distance, point
        put(colors, side, best)
    return between(get(colors, 0), get(colors, 1))


@kernel
def _divide(
    picture: Picture,
    canvas: Canvas,
    colors: np.ndarray,
    region: Region,
    cut: Cut,
    strength: float,
    fit: bool,
    plan: np.void,
    T,
) -> bool:
    """Make the plan that follows from a cut. False if that gives no two colours."""
    samples, _, wishes = picture
    nodes, stride, node = canvas.nodes, canvas.stride, plan.node
    doubtful = np.empty(region.size + 1 if strength else 1, np.uint32)
    reach = (strength + 1 / T[4]) * ONE if strength else 0.0
    count = lowest = highest = 0
    least, most = FIRM, -FIRM
    for index in range(region.starts.size):
        start = np.int64(region.starts[index])
        place = dot(cut.normal, get(samples, start)) - cut.offset
        wish = int(min(max(place * ONE, -FIRM / 2), FIRM / 2)) | 1
        doubt = abs(wish) < reach
        pixel = start
        while pixel < start + region.lengths[index]:
            wishes[at(pixel)], doubtful[at(count)] = wish, pixel
            pixel, count = pixel + 1, count + doubt
        if wish < least:
            least, lowest = wish, start
        if wish > most:
            most, highest = wish, start
    if not least < 0 < most:
        return False
    if count:
        simplify(
            wishes,
            canvas,
            colors[: len(colors) if len(colors) < 8 * count and node > 1 else 0],
            doubtful[:count],
            cut,
            strength,
            T,
        )
    wishes[lowest], wishes[highest] = -FIRM, FIRM  # whatever the coder saves, each side keeps a pixel

    low, high, count, edges = ZERO, ZERO, 0, 0
    for index in range(region.starts.size):
        start, length, ones = np.int64(region.starts[index]), np.int64(region.lengths[index]), 0
        for pixel in range(start, start + length):
            wish = wishes[at(pixel)]
            ones += wish > 0
            for other in (at(pixel + 1), at(pixel + stride)):
                edges += (nodes[other] == node) & (wishes[other] ^ wish < 0)
        offset = add(get(samples, start), -1.0, region.color)
        low, high, count = add(low, length - ones, offset), add(high, ones, offset), count + ones
    gain = 0.0
    for side in range(2):
        pull, size = (high, count) if side else (low, region.size - count)
        if fit:
            put(plan.colors, side, add(add(region.color, 1 / size, pull), 0.5, (1.0, 1.0, 1.0, 1.0)))
        move = add(get(plan.colors, side), -1.0, region.color)
        gain += 2 * dot(move, pull) - size * dot(move, move)
    plan.gain = max(gain, 1e-3)
    plan.bits = edges + T[15] + T[16] * min(count, region.size - count) ** 0.5 + T[14] * region.size
    plan.scale = min(T[7] * 16 / strength, OBEY) if strength else OBEY
    low, high = get(plan.colors, 0), get(plan.colors, 1)
    if apart(high, region.color) < apart(low, region.color):  # the half that changes less keeps the palette index
        plan.scale = -plan.scale
        put(plan.colors, 0, high)
        put(plan.colors, 1, low)
    return low != high
