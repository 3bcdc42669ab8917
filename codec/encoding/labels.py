"""Splitting a label map, or any flat volume, down to its single values."""

from typing import NamedTuple

import numpy as np

from codec.encoding.chunks import Splits
from codec.encoding.label_tree import Census, label_tree, tally_pairs
from codec.encoding.samples import Samples, distinct
from codec.encoding.splits import OBEY
from codec.format.canvas import Layout, new_canvas
from codec.format.container import Header
from codec.format.keys import packed, unpacked
from codec.format.rangecoder import WINDOW, with_room, written
from codec.format.slabs import map_bands
from codec.format.tree import ROOT, Colors, code_splits, new_tree, new_tree_coder, with_colors
from codec.format.turtle import Wishes, code_boundaries, new_band_coder, shapes_of

BYTES_A_PIXEL = 14  # while a band is coded


class Runs(NamedTuple):
    """A band's pixels in raster order, as stretches of one value."""

    values: np.ndarray  # those that the band has, rising
    which: np.ndarray  # for each run, its place among those
    lengths: np.ndarray


def split_labels(samples: Samples, header: Header) -> Splits:
    """Each split parts a set of values in two, and a set is shown as its commonest value."""

    def runs_of(part: slice) -> Runs:
        return _runs(samples.pixels[part] if header.categorical else packed(samples.take(part)))

    def survey(part: slice) -> tuple[np.ndarray, Census]:
        values, which, lengths = runs_of(part)
        pairs = tally_pairs(np.array([which[1:], which[:-1]]), None, len(values))
        return values, Census(np.bincount(which, lengths), np.bincount(which), *pairs)

    values, census = _joined(map_bands(survey, header.band_slices, header, BYTES_A_PIXEL))
    zero = np.flatnonzero(values == 0)
    plan = label_tree(census, int(zero[0] if len(zero) and header.categorical else census.sizes.argmax()))

    count = len(values)
    tree = with_colors(new_tree(()), count)
    tree.parents[: 2 * count] = plan.parents
    colors = id_parts(values) if header.categorical else unpacked(values, samples.unsigned, header.channels)
    tree.colors[ROOT : 2 * count, : header.channels] = colors[plan.shown[ROOT:], : header.channels]
    ends = np.zeros((1 + header.bands, count), np.int64)
    tree_coder = with_room(new_tree_coder(writing=True), 64 * count + 1024)
    if not code_splits(tree_coder, tree, 1, ends[0, 1:], Colors(header.channels, header.peak, header.categorical)):
        raise AssertionError("planned a split that the format forbids")
    # A pixel's wish is odd, and lies above a split's middle if its label has a rank of side 1.
    ranks, middles = (2 * plan.ranks + 1).astype(np.int32), 2 * plan.first_ranks[3::2].astype(np.int32)

    def write_band(band: int) -> bytes:
        part = header.band_slices[band]
        shape = (part.stop - part.start, *header.shape[1:])
        layout, (own, which, lengths) = Layout.of_band(shape), runs_of(part)
        wishes = Wishes(np.zeros(layout.size, np.int32), middles, np.full(count - 1, OBEY, np.int32))
        layout.view(wishes.plane)[...] = ranks[values.searchsorted(own)][which].repeat(lengths).reshape(shape)
        shapes, room = shapes_of(layout, header.categorical), layout.size // 4 + 4 * len(which)
        while True:
            coder = with_room(new_band_coder(layout, shapes, writing=True), room)
            code_boundaries(coder, new_canvas(layout, count), tree, 0, 1, ends[1 + band, 1:], wishes, shapes)
            if ends[1 + band, -1] <= room:
                return written(coder)
            room *= 4

    streams = [written(tree_coder), *map_bands(write_band, range(header.bands), header, BYTES_A_PIXEL)]
    ends[:, 1:] += WINDOW
    errors = np.arange(count)[::-1]  # labels have no error to speak of, but only the last stage has none
    return Splits(tuple(tree.colors[ROOT, : header.channels].tolist()), streams, ends, errors)


def id_parts(ids: np.ndarray) -> np.ndarray:
    """Each ID as four 16-bit parts of its 64 bits, lowest first."""
    return ids.astype("<u8" if ids.dtype.kind == "u" else "<i8")[:, None].view("<u2")


def _runs(keys: np.ndarray) -> Runs:
    flat = keys.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    firsts = flat[starts]
    values = distinct(firsts)
    if firsts.dtype.kind in "ui" and values[0] >= 0 and values[-1] < 1 << 21:  # a table is quicker than a search
        places = np.zeros(int(values[-1]) + 1, np.int32)
        places[values] = np.arange(len(values))
        which = places[firsts]
    else:
        which = values.searchsorted(firsts)
    return Runs(values, which, np.diff(starts, append=flat.size))


def _joined(bands: list[tuple[np.ndarray, Census]]) -> tuple[np.ndarray, Census]:
    if len(bands) == 1:
        return bands[0]
    values = distinct(np.concatenate([own for own, _ in bands]))
    sizes, runs, pairs = np.zeros(len(values)), np.zeros(len(values), np.int64), []
    for own, census in bands:
        places = values.searchsorted(own)
        sizes[places] += census.sizes
        runs[places] += census.runs
        pairs.append(places[census.pairs])
    touches = np.concatenate([census.touches for _, census in bands])
    return values, Census(sizes, runs, *tally_pairs(np.concatenate(pairs, axis=1), touches, len(values)))
