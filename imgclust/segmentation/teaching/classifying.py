"""Applying a rule to a whole image, block by block."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour.lattice import Lattice, spread
from imgclust.segmentation.teaching.features import Describe, Features, add_enlarged, describe, sample
from imgclust.segmentation.teaching.planes import Planes
from imgclust.segmentation.teaching.rule import Rule
from imgclust.segmentation.teaching.setting import Reading
from imgclust.segmentation.tiled.access import windows_of
from imgclust.segmentation.tiled.blocks import Box, extent, within
from imgclust.segmentation.tiled.packed import PackedLabels, pack_block
from imgclust.segmentation.tiled.windows import OUTSIDE, USED, Progress, read_window

LOOKS = 8000  # that are sampled from an image
CLEAR = 3  # working pixels from a class's border, where a look is a mixture that nobody marks


class Classified(NamedTuple):
    classes: PackedLabels
    looks: np.ndarray  # of pixels spread over the image


def classify_packed(
    rule: Rule, reading: Reading, mask: Any = None, progress: Progress | None = None, describe: Describe = describe
) -> Classified:
    """Pixels that are left out get class 0. A mask changes no other pixel's class."""
    scan, planes, lattice = reading
    boxes = planes.boxes()
    work = partial(_classify_block, rule._replace(looks=rule.looks[:0]), describe, planes, lattice)
    jobs = [(planes.window(box, planes.thin), partial(work, box)) for box in boxes.values()]
    maps, looks = zip(*windows_of(scan, mask, progress).map("classifying", jobs), strict=True)
    blocks = dict(zip(boxes, maps, strict=True))
    return Classified(PackedLabels(planes.shape, planes.block, blocks), np.concatenate(looks))


def _classify_block(
    rule: Rule, describe: Describe, planes: Planes, lattice: Lattice, box: Box, scan: Scan
) -> tuple[tuple[bytes, np.ndarray], np.ndarray]:
    core = within(box, planes.window(box, planes.thin))
    (slices, *area), scale = planes.in_stack(core), [planes.scale[axis] for axis in planes.axes]
    wanted, numbers, looks = read_window(scan, core)[1] == USED, np.zeros(extent(box), np.uint8), [rule.looks]
    if wanted.any():
        unmasked = scan if scan.padding is None else replace(scan, padding=scan.padding == OUTSIDE)
        stack = planes.read(lattice, unmasked)
        count = -(-LOOKS * numbers.size // np.prod(planes.shape) // (slices.stop - slices.start))
        for at, (features, chances) in enumerate(_chances(rule, describe, stack, slices, planes.thin)):
            plane = planes.stacked(numbers)[at]
            plane[:] = _likeliest(chances, scale)[*area] * planes.stacked(wanted)[at]
            places = (_clear_places(plane, count, scale) + [span.start for span in area]) // scale
            looks.append(sample(features.looks, places))
    data, names = pack_block(numbers)
    return (data, np.insert(rule.classes, 0, 0)[names]), np.concatenate(looks)


def _chances(
    rule: Rule, describe: Describe, stack: np.ndarray, slices: slice, thin: bool
) -> Iterator[tuple[Features, np.ndarray]]:
    """For each of the slices. If they are thin, each has a say in the two beside it."""
    found: dict[int, tuple[Features, np.ndarray]] = {}
    for at in range(slices.start, slices.stop):
        for other in range(max(at - 1, 0), min(at + 2, len(stack))):
            if other not in found:
                features = describe(stack[other], rule.setting.tones)
                found[other] = features, rule.chances(features)
        found.pop(at - 2, None)
        yield found[at][0], sum((chances for _, chances in found.values() if thin), found[at][1])


def _likeliest(chances: np.ndarray, scale: list[int]) -> np.ndarray:
    """Each pixel's class at full size, counted from 1."""
    shape = np.multiply(chances.shape[1:], scale)
    numbers, best = np.zeros(shape, np.uint8), np.full(shape, -1, np.float32)
    for number, small in enumerate(chances, 1):
        add_enlarged(own := np.zeros_like(best), small, *scale)
        numbers[own > best] = number
        np.maximum(best, own, out=best)
    return numbers


def _clear_places(numbers: np.ndarray, count: int, scale: list[int]) -> np.ndarray:
    """At most `count` places that have a class, and no other close by."""
    places = np.column_stack(np.divmod(spread(numbers.size, count), numbers.shape[1]))
    steps = (np.indices((3, 3)).reshape(2, -1).T - 1) * CLEAR * scale
    near = numbers[*(places[:, None] + steps).clip(0, np.array(numbers.shape) - 1).T]
    return places[(near == near[0]).all(0) & (near[0] > 0)]
