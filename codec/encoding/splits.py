"""The encoder's plan for one colour: its two halves, and what splitting them gains and costs."""

from typing import NamedTuple

import numpy as np

from codec.encoding.color import ZERO, add, apart, dot, get, put
from codec.encoding.cuts import Cut, between, channel_cut, halving_cut, own_colors_cut, two_means
from codec.encoding.region import Picture, Region, extent, survey
from codec.encoding.simplify import ONE, SOFT, simplify
from codec.format.canvas import Canvas
from codec.format.integers import at, wide
from codec.format.tree import MAX_DEPTH, Tree
from imgclust.jit import kernel

HALVING_DEPTH = MAX_DEPTH - 64  # from here on, halving cuts end the branch within the format's limit
FIRM = 30000  # a wish that no saving overrides
OBEY = 1 << 20  # the scale at which every wish is firm
SMALL_REGION = 256  # in pixels; an exact stream does not pay for the mean colours of smaller ones
SPLIT_BITS = 200  # a split's colours, and teaching the model its boundary
# Smoothing grows with the price of a bit over the squared step between the two colours, to this power and limit.
SMOOTHING, SMOOTHING_POWER, MAX_SMOOTHING = 0.55, 0.45, 4.0
WISH_BITS = 7  # what the coder may pay, at a smoothing of 1, to give a pixel of exactly one colour that colour

_FIELDS = np.dtype(
    [
        ("node", np.int32),
        ("pixels", np.int32),  # an upper bound until the plan is made
        ("error", np.int64),
        ("colors", np.uint16, (2, 4)),
        ("gain", np.float32),  # 0 if there is nothing to split, and infinite if the split must be made
        ("bits", np.float32),  # a guess
        ("scale", np.int32),  # turns wishes into 4096ths of a bit; negative if the kept colour is the higher
        ("mark", np.float32),  # the squared error of the solid patch that is served worst; 0 if none stands out
        ("cut", np.float64, 5),  # its normal and offset
        ("smoothing", np.float64),
    ],
    align=True,
)
PLAN = np.dtype((np.record, _FIELDS))


class Policy(NamedTuple):
    strength: float  # of simplification
    thrift: float  # a cut is judged by gain / edges ** thrift
    steps: int  # of Lloyd's method
    peak: int
    alpha: int  # the channel whose extremes get colours of their own, or -1
    price: float = 0.0  # the error that a bit removes at this point of the stream; 0 if unknown
    own_colors: bool = False  # give small regions colours that their pixels have
    least_mark: float = np.inf  # the squared error from which a solid patch is a mark
    marks: bool = False  # cut off marks before all else


@kernel
def plan_splits(picture: Picture, canvas: Canvas, tree: Tree, plans: np.ndarray, policy: Policy) -> None:
    """Fill in each plan for its node, and write the wishes of that node's pixels."""
    samples = picture.samples
    for plan in plans:
        region = survey(
            picture, canvas, wide(plan.node), get(tree.colors, wide(plan.node)), wide(plan.pixels), policy.least_mark
        )
        plan.pixels, plan.error, plan.gain = region.size, region.error, 0
        plan.mark = apart(region.mark, region.color)
        low, high = extent(samples, region, policy.alpha) if policy.alpha >= 0 else (1, 1)
        if region.error == 0:
            continue
        forced, mark = low < high and (low == 0 or high == policy.peak), policy.marks and plan.mark > 0
        smoothing, fit = 0.0, True
        if forced:
            cut = channel_cut(policy.alpha, 0 if low == 0 else high - 1)
        elif mark:
            cut = between(add(region.color, 0.5, add(region.mark, -1.0, region.color)), region.mark)
        else:
            cut = two_means(samples, canvas, region, policy.thrift, policy.steps)
            if policy.own_colors and region.size < SMALL_REGION:
                cut, fit = own_colors_cut(samples, region, cut, plan.colors), False
            else:
                closeness = policy.price * dot(cut.normal, cut.normal) / 4 if policy.price else 1.0
                smoothing = policy.strength * SMOOTHING * min(closeness**SMOOTHING_POWER, MAX_SMOOTHING)
        # If the two halves round to one colour, try without smoothing, and then the cut that cannot fail.
        for attempt in range(2 if tree.depths[plan.node] >= HALVING_DEPTH else 0, 3):
            if attempt:
                smoothing = 0.0
            if attempt == 2:
                cut, fit = halving_cut(samples, region), True
            if _write_wishes(picture, canvas, region, cut, smoothing) and _weigh(picture, canvas, region, fit, plan):
                break
        plan.scale *= int(min(16 * WISH_BITS / smoothing, OBEY)) if smoothing else OBEY
        plan.cut[0], plan.cut[1], plan.cut[2], plan.cut[3] = cut.normal
        plan.cut[4], plan.smoothing = cut.offset, smoothing
        if forced:
            plan.gain = np.inf


@kernel
def follow_plans(picture: Picture, canvas: Canvas, tree: Tree, plans: np.ndarray) -> None:
    """Measure each plan's node, and write the wishes of a cut that was planned on other pixels."""
    for plan in plans:
        region = survey(picture, canvas, wide(plan.node), get(tree.colors, wide(plan.node)), wide(plan.pixels), np.inf)
        plan.pixels, plan.error = region.size, region.error
        if plan.scale:
            cut = Cut((plan.cut[0], plan.cut[1], plan.cut[2], plan.cut[3]), plan.cut[4])
            _write_wishes(picture, canvas, region, cut, plan.smoothing)


@kernel(no_cpython_wrapper=True)
def _write_wishes(picture: Picture, canvas: Canvas, region: Region, cut: Cut, smoothing: float) -> bool:
    """Write where each pixel lies across a cut. False if all lie on one side."""
    samples, _, wishes = picture
    doubtful = np.empty(region.size + 1 if smoothing else 1, np.uint32)
    reach = smoothing * ONE + SOFT if smoothing else 0.0
    count = lowest = highest = least = most = 0
    for index in range(region.starts.size):
        start = pixel = wide(region.starts[index])
        place = dot(cut.normal, get(samples, start)) - cut.offset
        wish = int(min(max(place * ONE, -FIRM / 2), FIRM / 2)) | 1
        while pixel < start + wide(region.lengths[index]):
            wishes[at(pixel)], doubtful[at(count)] = wish, pixel
            pixel, count = pixel + 1, count + (abs(wish) < reach)
        if wish < least:
            least, lowest = wish, start
        if wish > most:
            most, highest = wish, start
    if not least < 0 < most:
        return False
    if count:
        simplify(wishes, canvas, doubtful[:count], smoothing)
    wishes[lowest], wishes[highest] = -FIRM, FIRM  # whatever the coder could save, each side keeps a pixel
    return True


@kernel(_nrt=False, no_cpython_wrapper=True)
def _weigh(picture: Picture, canvas: Canvas, region: Region, fit: bool, plan: np.record) -> bool:
    """Work out the gain and cost of the wished split, and its colours if `fit`. False if those are equal."""
    samples, _, wishes = picture
    low, high, count, edges = ZERO, ZERO, 0, 0
    for index in range(region.starts.size):
        start, length, ones = wide(region.starts[index]), wide(region.lengths[index]), 0
        pixel = start
        while pixel < start + length:
            wish = wishes[at(pixel)]
            for other in (at(pixel + 1), at(pixel + canvas.stride)):
                edges += (canvas.nodes[other] == plan.node) & (wishes[other] ^ wish < 0)
            pixel, ones = pixel + 1, ones + (wide(wish) > 0)
        offset = add(get(samples, start), -1.0, region.color)
        low, high, count = add(low, float(length - ones), offset), add(high, float(ones), offset), count + ones
    gain = 0.0
    for side in range(2):
        pull, size = (high, count) if side else (low, region.size - count)
        if fit:
            put(plan.colors, side, add(add(region.color, 1 / size, pull), 0.5, (1.0, 1.0, 1.0, 1.0)))
        move = add(get(plan.colors, side), -1.0, region.color)
        gain += 2 * dot(move, pull) - size * dot(move, move)
    plan.gain = max(gain, 1e-3)
    plan.bits = edges + SPLIT_BITS + 5 * np.sqrt(min(count, region.size - count))
    low, high = get(plan.colors, 0), get(plan.colors, 1)
    plan.scale = 1
    if apart(high, region.color) < apart(low, region.color):  # the half that changes less keeps the palette index
        plan.scale = -1
        put(plan.colors, 0, high)
        put(plan.colors, 1, low)
    return low != high
