"""Cutting a block's pieces into patches, a few pixels across, whose outlines follow whatever the image shows.

Seeds share out patches. They are far smaller than pieces, so a border that the network missed still lies between them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.scan import Scan
from imgclust.segmentation.colour.field import COLOUR, COLOUR_UNIT, COLOURS, RIM, Field, Layout
from imgclust.segmentation.colour.inputs import TONE_PLANES, tone_count
from imgclust.segmentation.grouping.atoms import NONE, add_neighbours
from imgclust.segmentation.grouping.graph import describe
from imgclust.segmentation.pieces import coarse_inputs, group_block, layout_of, make_part
from imgclust.segmentation.plan import Plan
from imgclust.segmentation.tiled.blocks import Box, extent
from imgclust.segmentation.tiled.packed import pack, unpack
from imgclust.segmentation.tiled.seams import Part

SIDE = 5  # of a patch, in working pixels
FARTHEST = 1.6  # sides from its start that a patch may reach
COMPACT = 2.0  # the cost of lying one side from the start, where a tone twice the piece's grain away costs 1
FINEST_GRAIN = 0.005
LEVELS, PER_UNIT = 256, 32  # the queue's priorities, and how many there are to a distance of 1


class BlockPatches(NamedTuple):
    part: Part  # with patches for pieces
    pieces: np.ndarray  # the block's piece that each patch lies in, from 0
    centres: np.ndarray  # in sides from the image's corner; a column for each axis


def patch_block(
    read: Callable[[Plan, Box, Scan], Field], plan: Plan, box: Box, limit: float, scan: Scan
) -> tuple[Part, BlockPatches]:
    """`segment_block`, with the patches of its pieces. `read` is `read_field`, or remembers what that gave."""
    field = read(plan, box, scan)
    part = group_block(plan, box, limit, scan, field)
    return part, cut_patches(plan, box, scan, field, part)


def cut_patches(plan: Plan, box: Box, scan: Scan, field: Field, part: Part) -> BlockPatches:
    """Cut up the pieces of `part`, which was made from that scan and field."""
    grid, layout = plan.grid, layout_of(plan, box)
    pieces = np.zeros(len(field.states), np.int32)
    layout.crop(pieces)[...] = unpack(part.working, extent(layout.core))
    steps = np.array(layout.spacing, np.float32) / SIDE
    labels, origins, shifts, sizes = _grow(field, pieces, _starts(layout), steps, _grains(field, pieces))
    count = len(origins)
    centres = np.zeros((count, len(box)), np.float32)
    centres[:, grid.axes] = np.transpose(np.unravel_index(origins, layout.shape)) - RIM + shifts / sizes
    centres += [span.start for span in grid.reduced(box)]
    centres *= np.array(grid.spacing) / SIDE
    neighbours = add_neighbours(labels, count, field)
    graph = describe(field, labels, count + len(neighbours))
    own = make_part(plan, box, scan, coarse_inputs(plan, box, field), graph, labels, neighbours)
    if max(grid.scale) > 1:
        patches, outer = (unpack(each.pieces, extent(box)) for each in (own, part))
        own = own._replace(pieces=pack(nest(patches, np.insert(pieces[origins], 0, 0), outer)))
    return BlockPatches(own, pieces[origins] - 1, centres)


def _starts(layout: Layout) -> np.ndarray:
    gaps = [max(round(SIDE / step), 1) for step in layout.spacing]
    lines = [RIM + np.arange(gap // 2, size, gap) for gap, size in zip(gaps, extent(layout.core), strict=True)]
    return np.ravel_multi_index(np.ix_(*lines), layout.shape).ravel()


def _grains(field: Field, pieces: np.ndarray) -> np.ndarray:
    """How much the tones of each piece change from one pixel to the next."""
    changes = sum(np.abs(np.diff(field.inputs[plane])) for plane in TONE_PLANES[: tone_count(field.inputs)])
    inner = np.where(pieces[1:] == pieces[:-1], pieces[1:], 0)
    sums, counts = (np.bincount(inner, each, pieces.max() + 1) for each in (changes, None))
    return np.maximum(sums / np.maximum(counts, 1), FINEST_GRAIN).astype(np.float32)


@kernel(fastmath=True)
def _grow(field: Field, pieces: np.ndarray, starts: np.ndarray, steps: np.ndarray, grains: np.ndarray) -> tuple:
    """All patches grow at once within their pieces, nearest pixel first. A pixel that none reaches starts another.

    Returns each pixel's patch, and for each patch its first pixel, its pixels' summed ways from there, and their count.
    """
    rows, inputs, strides, size, ndim = field.rows, field.inputs, field.strides, len(pieces), len(steps)
    labels, origins = np.full(size, NONE, np.int32), np.empty(size, np.int32)
    levels = np.full(size, LEVELS, np.int16)  # of each pixel's best offer, and -1 once it is taken
    shifts = np.zeros((size, ndim), np.int8)
    sums = np.zeros((size, 1 + len(TONE_PLANES) + COLOURS + ndim), np.float32)  # only the rows in use take memory
    tones, colours, places = 1, 1 + len(TONE_PLANES), 1 + len(TONE_PLANES) + COLOURS
    heads, queue = np.full(LEVELS, -1, np.int32), np.empty(((ndim + 1) * size, 2), np.int32)  # a list for each level
    count = queued = level = 0
    for turn in range(len(starts) + size):  # the queue first runs once all the starts are in it
        start = starts[turn] if turn < len(starts) else turn - len(starts)
        if pieces[start] > 0 and labels[start] == NONE:
            labels[start], levels[start], origins[count], level = count, 0, start, 0
            queue[queued, 0], queue[queued, 1], heads[0] = start, heads[0], queued
            count, queued = count + 1, queued + 1
        while turn >= len(starts) - 1 and level < LEVELS:
            if heads[level] < 0:
                level += 1
                continue
            pixel, heads[level] = queue[heads[level], 0], queue[heads[level], 1]
            if levels[pixel] < 0:
                continue
            patch, levels[pixel] = labels[pixel], -1
            sums[patch, 0] += 1
            for at in range(tone_count(inputs)):
                sums[patch, tones + at] += inputs[TONE_PLANES[at], pixel]
            for at in range(COLOURS):
                sums[patch, colours + at] += rows[pixel, COLOUR + at]
            for axis in range(ndim):
                sums[patch, places + axis] += shifts[pixel, axis]
            share = 1 / sums[patch, 0]
            for way in range(2 * ndim):
                along, sign = way >> 1, 2 * (way & 1) - 1
                other = pixel + sign * strides[along]
                if levels[other] < 0 or pieces[other] != pieces[pixel]:
                    continue
                far = tone = colour = 0.0
                for axis in range(ndim):
                    far += ((shifts[pixel, axis] + sign * (axis == along)) * steps[axis]) ** 2
                for at in range(tone_count(inputs)):
                    tone += (inputs[TONE_PLANES[at], other] - sums[patch, tones + at] * share) ** 2
                for at in range(COLOURS):
                    colour += (rows[other, COLOUR + at] - sums[patch, colours + at] * share) ** 2
                distance = COMPACT * far + tone / (2 * grains[pieces[pixel]]) ** 2 + colour * (3 / COLOUR_UNIT) ** 2
                offer = int(min(math.sqrt(distance) * PER_UNIT, LEVELS - 1))
                if offer < levels[other] and far <= FARTHEST**2:
                    labels[other], levels[other], level = patch, offer, min(level, offer)
                    for axis in range(ndim):
                        shifts[other, axis] = shifts[pixel, axis] + sign * (axis == along)
                    queue[queued, 0], queue[queued, 1], heads[offer] = other, heads[offer], queued
                    queued += 1
    return labels, origins[:count], sums[:count, places:], sums[:count, :1]


def nest(patches: np.ndarray, piece_of: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Move each pixel whose patch lies in another piece than its own to the nearest patch of its own piece."""
    padded, wanted = np.pad(patches, 1), np.pad(pieces, 1).ravel()
    flat = padded.ravel()
    strays, before = np.flatnonzero(piece_of[flat] != wanted), -1
    flat[strays] = 0
    while len(strays) != before:
        before = len(strays)
        for stride in np.outer(padded.strides, [1, -1]).ravel() // padded.itemsize:
            beside = flat[strays + stride]
            fits = piece_of[beside] == wanted[strays]
            flat[strays[fits]], strays = beside[fits], strays[~fits]
    flat[strays] = np.unique(piece_of, return_index=True)[1][wanted[strays]]  # cut off by a mask
    return padded[(slice(1, -1),) * patches.ndim]
