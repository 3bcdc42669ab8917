"""Streams that end exact: by splitting every colour, which suits flat art, or by a few stages and a finish."""

import math
from dataclasses import replace

import numpy as np

from codec.encoding.chunks import Encoded, Splits, assemble
from codec.encoding.finishing import write_finish
from codec.encoding.growth import Goal, Style
from codec.encoding.labels import split_labels
from codec.encoding.posters import posterise
from codec.encoding.samples import Flatness, Samples, flatness
from codec.format.container import MAX_FINISH_PLANE, Header

EXCERPT = 1 << 19  # pixels that choose the way
MAYBE_FLAT = Flatness(outlines=0.2, solid=0.4)  # with either, both ways are tried
SURELY_FLAT = 1.1  # the sum of the two
MOST_VOLUME_COLORS = 4096  # in an excerpt that is tried as a label map
STAGE_SHARE = 1 / 40  # of the finish's bytes, which the stages before it may add
LEAST_STAGE_BYTES = 512
MOST_STAGES, MOST_PASSES = 256, 8
TOIL = 0.01  # keeps those stages from peeling slivers off a large colour, at a pass over it each
SMOOTHING = 4.0  # of those stages; the finish puts right what it moves, at no cost


def encode_exact(
    samples: Samples, header: Header, metadata: bytes, simplify: float | None = None, max_bytes: float = np.inf
) -> Encoded:
    """The stream may pass `max_bytes`, which only the stages before a finish give way to."""
    excerpt = samples.excerpt(EXCERPT)
    flat = flatness(excerpt.pixels)
    if header.width * header.height > MAX_FINISH_PLANE if header.depth else sum(flat) >= SURELY_FLAT:
        return assemble(header, metadata, _split_all(samples, header))
    finish = None
    if _may_be_flat(excerpt, flat):
        trial = header if excerpt is samples else _header_of(excerpt, header)
        finish = write_finish(excerpt, trial)
        size = sum(map(len, finish))
        splits = _split_all(excerpt, trial, size + _stage_bytes(size))
        if not splits.errors[-1] and splits.ends[:, -1].sum() <= size + _stage_bytes(size):
            return assemble(header, metadata, splits if excerpt is samples else _split_all(samples, header))
    colors = samples.count_colors()
    if colors == 1:
        return assemble(header, metadata, _split_all(samples, header))
    if finish is None or excerpt is not samples:
        finish = write_finish(samples, header)
    size = sum(map(len, finish))
    goal = Goal(min(MOST_STAGES, colors - 1), nbytes=_stage_bytes(size), passes=MOST_PASSES)
    style = Style(SMOOTHING * (1.0 if simplify is None else simplify), toil=TOIL, alpha=header.alpha)
    splits = posterise(samples._replace(calm=simplify != 0), header, style, goal, roughly=True)
    room = min(max_bytes, size + len(metadata) + goal.nbytes)
    return assemble(replace(header, finish_colors=colors), metadata, splits, room, finish)


def _may_be_flat(excerpt: Samples, flat: Flatness) -> bool:
    if len(excerpt.shape) == 2:
        return flat.outlines >= MAYBE_FLAT.outlines or flat.solid >= MAYBE_FLAT.solid
    # Many scans lie on a blank background, which says nothing of the rest.
    return flat.outlines >= MAYBE_FLAT.outlines and excerpt.count_colors() <= MOST_VOLUME_COLORS


def _stage_bytes(finish_bytes: int) -> float:
    return max(STAGE_SHARE * finish_bytes, LEAST_STAGE_BYTES)


def _split_all(samples: Samples, header: Header, max_bytes: float = np.inf) -> Splits:
    if header.depth:
        return split_labels(samples, header)
    return posterise(samples, header, Style(0.0, alpha=header.alpha, sweep=True), Goal(nbytes=max_bytes))


def _header_of(excerpt: Samples, header: Header) -> Header:
    depth, height, width = (0, *excerpt.shape)[-3:]
    return replace(header, depth=depth, height=height, width=width, band_height=excerpt.shape[0])


def finish_size(samples: Samples, header: Header) -> float:
    """About how many bytes a finish would take."""
    excerpt = samples.excerpt(EXCERPT // 16)
    size = sum(map(len, write_finish(excerpt, _header_of(excerpt, header))))
    return size * math.prod(samples.shape) / math.prod(excerpt.shape)
