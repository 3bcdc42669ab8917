"""Cutting an image's own regions along a model's classes, so that objects stay apart and none crosses a class border.

A region keeps the pixels of each class that it is largely made of. Other pixels of a class are strays. Those along a
region's rim join it, and the rest, such as an object that only the model found, make regions of their own.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.segmentation.grouping.merge import join
from imgclust.segmentation.teaching.lessons import BACKGROUND
from imgclust.segmentation.tiled.blocks import Box, cell_box, cells_in, extent, grown, whole, within
from imgclust.segmentation.tiled.packed import PackedLabels, pack, unpack
from imgclust.threads import thread_map
from imgclust.unionfind import number_sets, union

OWNS = 0.25  # of a region must be of a class, for it to keep that class's pixels
RIM, WIDEST_RIM = 5, 16  # in working pixels, and in the image's
SIDES = {2: (1024, 2048), 3: (64, 256)}  # of the blocks, by the number of axes
STRAY = -1
CLASS_BITS = 32  # a pixel's key is its region, and then its class in this many bits


class Split(NamedTuple):
    labels: PackedLabels
    classes: np.ndarray  # of each label, from 0


class _Block(NamedTuple):
    pieces: bytes  # packed, from 1
    classes: np.ndarray  # of each piece
    firsts: np.ndarray  # where each starts in the flattened image
    beyond: list[tuple[Box, bytes]]  # each face of pixels just past the block, and the pieces that reach into it


def split_by_class(regions: PackedLabels, classes: PackedLabels, zoom: int) -> Split:
    """`zoom` pixels make one of the model's working pixels. Class 1 and class 0 become label 0."""
    shape = regions.shape
    block = tuple(np.clip(regions.block, *SIDES[len(shape)]).tolist())
    boxes = {index: cell_box(index, block, shape) for index in cells_in(whole(shape), block)}
    owned = _owned(thread_map(partial(_count_keys, regions, classes), boxes.values()))
    rim = min(RIM * zoom, WIDEST_RIM)
    blocks = thread_map(partial(_split_block, regions, classes, owned, rim), boxes.values())
    starts = np.cumsum([1, *(len(each.classes) for each in blocks)])
    tables = [np.append(0, start + np.arange(len(each.classes))) for each, start in zip(blocks, starts, strict=False)]
    rows = zip(boxes, blocks, tables, strict=True)
    pieces = PackedLabels(shape, block, {index: (each.pieces, table) for index, each, table in rows})
    pairs = thread_map(lambda each: _seam_pairs(pieces, *each), zip(blocks, tables, strict=True))
    owner, count = join(np.concatenate(pairs).astype(np.int32), int(starts[-1]))
    # Labels count in the order of their first pixels, whatever the blocks.
    firsts, kinds = np.full(count, np.prod(shape)), np.zeros(count, np.int32)
    np.minimum.at(firsts, owner, np.concatenate([[-1], *(each.firsts for each in blocks)]))
    owner = firsts.argsort().argsort().astype(np.int32)[owner]
    kinds[owner[1:]] = np.concatenate([each.classes for each in blocks])
    return Split(pieces.renamed(owner.take), kinds)


def _keys(regions: PackedLabels, classes: PackedLabels, box: Box) -> np.ndarray:
    return regions.read(box, np.int64) << CLASS_BITS | classes.read(box)


def _class_of(keys: np.ndarray) -> np.ndarray:
    return keys & (1 << CLASS_BITS) - 1


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The key and the length of each run in C order. There are far fewer of them to sort and search than pixels."""
    keys = keys.ravel()
    starts = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
    return keys[starts], np.diff(starts, append=keys.size)


def _summed(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, which = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(which, counts)


def _count_keys(regions: PackedLabels, classes: PackedLabels, box: Box) -> tuple[np.ndarray, np.ndarray]:
    return _summed(*_runs(_keys(regions, classes, box)))


def _owned(counted: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The keys whose pixels stay with their region, in order, and one above all keys."""
    keys, counts = _summed(*map(np.concatenate, zip(*counted, strict=True)))
    regions = keys >> CLASS_BITS
    return np.append(keys[(regions > 0) & (counts >= OWNS * np.bincount(regions, counts)[regions])], 2**63 - 1)


def _split_block(regions: PackedLabels, classes: PackedLabels, owned: np.ndarray, rim: int, box: Box) -> _Block:
    # Blocks overlap by a pixel, and see enough round it to give it the same key.
    shape = regions.shape
    wider = tuple(slice(span.start, min(span.stop + 1, size)) for span, size in zip(box, shape, strict=True))
    window = grown(wider, [2 * rim] * len(shape), shape)
    keys, lengths = _runs(_keys(regions, classes, window))
    kinds = np.where(_class_of(keys) > BACKGROUND, _class_of(keys), 0)
    keys = np.where(owned[owned.searchsorted(keys)] == keys, keys, STRAY) * (kinds > 0)
    keys, kinds = (np.repeat(each, lengths).reshape(extent(window)) for each in (keys, kinds.astype(np.int32)))
    far = flood(keys, kinds, rim) == STRAY
    keys[far] = kinds[far]  # these start regions, and compete for the strays between
    keys = flood(keys, kinds, rim)[within(wider, window)]
    pieces, count = connected(keys)
    own = pieces[within(box, wider)]
    kind = np.zeros(count + 1, np.int32)
    kind[pieces] = _class_of(keys)
    # A piece that lies only in the overlap is the next block's.
    values, lengths = _runs(own)
    found, runs = np.unique(values, return_index=True)
    starts = np.unravel_index((lengths.cumsum() - lengths)[runs[found > 0]], own.shape)
    firsts = np.ravel_multi_index([at + span.start for at, span in zip(starts, box, strict=True)], shape)
    present = np.isin(np.arange(count + 1), found[found > 0])
    names = (present.cumsum() * present).astype(np.int32)
    faces = [
        (*wider[:axis], slice(span.stop, span.stop + 1), *wider[axis + 1 :])
        for axis, span in enumerate(box)
        if span.stop < shape[axis]
    ]
    beyond = [
        (face, pack(np.where(present, names, -np.arange(count + 1))[pieces[within(face, wider)]])) for face in faces
    ]
    return _Block(pack(names[own]), kind[present], firsts, beyond)


def flood(keys: np.ndarray, kinds: np.ndarray, steps: int) -> np.ndarray:
    """Give each `STRAY` key the highest among its neighbours of the same kind, so many times over."""
    padded, same = np.pad(keys, 1), np.pad(kinds, 1).ravel()
    flat, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    strays = np.flatnonzero(flat == STRAY)
    for _ in range(steps):
        best, kind = np.full(len(strays), STRAY), same[strays]
        for step in (*strides, *-strides):
            np.maximum(best, flat[strays + step], out=best, where=same[strays + step] == kind)
        flat[strays] = best
        if (best == STRAY).all():
            break
        strays = strays[best == STRAY]
    return padded[(slice(1, -1),) * keys.ndim]


def connected(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """The patches of one key, other than 0, numbered from 1, and their count. They hold together at corners."""
    padded = np.pad(keys, 1)
    steps = (np.indices((3,) * keys.ndim).reshape(keys.ndim, -1).T - 1) @ padded.strides // padded.itemsize
    parent = np.zeros(padded.size, np.int32)  # the first pixel is the rim's, so key 0 becomes set 0
    _link(padded.ravel(), steps[steps > 0], parent)
    count = number_sets(parent) - 1
    return parent.reshape(padded.shape)[(slice(1, -1),) * keys.ndim], count


@kernel
def _link(keys: np.ndarray, steps: np.ndarray, parent: np.ndarray) -> None:
    for pixel in range(len(keys)):
        if keys[pixel]:
            parent[pixel] = pixel
            for step in steps:
                if keys[pixel - step] == keys[pixel] and parent[pixel - step] != parent[pixel]:
                    union(parent, pixel - step, pixel)


def _seam_pairs(pieces: PackedLabels, block: _Block, table: np.ndarray) -> np.ndarray:
    """The pairs of pieces that are one, as seen from a block."""
    if not block.beyond:
        return np.empty((0, 2), int)
    own = np.concatenate([unpack(data, (-1,)) for _, data in block.beyond])
    other = np.concatenate([pieces.read(face).ravel() for face, _ in block.beyond])
    own, other = np.unique(np.column_stack([own, other])[own != 0], axis=0).T
    # One that lies only in the overlap still joins the pieces of other blocks that it touches.
    return np.column_stack([np.where(own > 0, table[own.clip(0)], other[own.searchsorted(own)]), other])
