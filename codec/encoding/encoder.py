"""From a picture and the user's wishes to a stream."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from codec.encoding import settings
from codec.encoding.growth import Growth
from codec.format import container
from codec.format.container import DTYPES, Chunk, Header, Metadata
from codec.format.rangecoder import written
from imgclust.scan import Scan, as_scan


class Encoded(NamedTuple):
    data: bytes
    colors: int
    exact: bool
    psnr: float


def encode(
    image: Any,
    colors: int | None = None,
    psnr: float | None = None,
    max_bytes: int | None = None,
    lossless: bool = False,
    simplify: float | None = None,
    strip: bool = False,
) -> bytes:
    """Encode a grey, grey + alpha, RGB or RGBA array, Scan or Pillow image of uint8, uint16 or int16.

    With no option, 16-bit and grey pictures and those of at most 256 colours are stored exactly, and others are
    posterised to 256 colours.

    colors, max_bytes: caps on the last stage's colours and on the stream's size.
    psnr: stop once the decoded picture reaches this many decibels.
    lossless: go on until the picture is exact.
    simplify: how hard boundaries are smoothed to save bytes. 0 is not at all, and 1 the automatic strength.
    strip: leave out a Scan's colour profile and pixel size.
    """
    return encode_with_report(image, colors, psnr, max_bytes, lossless, simplify, strip).data


def encode_with_report(
    image: Any,
    colors: int | None = None,
    psnr: float | None = None,
    max_bytes: int | None = None,
    lossless: bool = False,
    simplify: float | None = None,
    strip: bool = False,
) -> Encoded:
    """`encode`, with what the stream's last stage reached."""
    scan = as_scan(image)
    if not strip:
        scan = as_scan(scan, spacing=scan.spacing)  # a decoder takes a step that is not positive for damage
    samples = _unsigned_samples(scan)
    goal, style = settings.choose(samples, colors, psnr, max_bytes, lossless, simplify)
    growth = Growth(samples, style, goal)
    if not growth.grow() and style.strength:  # smoothing stranded some pixel in a colour that is not its own
        del growth
        growth = Growth(samples, style._replace(strength=0.0), goal)
        growth.grow()

    errors = np.concatenate(growth.errors)
    good = errors[growth.least_colors - 1 :] <= goal.error
    count = growth.least_colors + int(good.argmax()) if good.any() else growth.colors
    metadata = (
        Metadata(inverted=scan.inverted) if strip else Metadata(scan.profile, scan.spacing, scan.unit, scan.inverted)
    )
    data, count = _fit(_header(scan, growth, any(metadata)), metadata, growth, errors[:count], goal.nbytes)
    error = int(errors[count - 1])
    return Encoded(
        data, count, error == 0, 10 * math.log10(settings.full_error(samples) / error) if error else math.inf
    )


def _unsigned_samples(scan: Scan) -> np.ndarray:
    samples = np.asarray(scan.samples)
    if samples.ndim != 3 or samples.shape[2] > 4:
        raise ValueError(f"a stream holds one 2-D picture of 1 to 4 channels, not shape {scan.pixels.shape}")
    dtype = samples.dtype.newbyteorder("=")
    if dtype not in DTYPES:
        raise ValueError(f"a stream holds uint8, uint16 or int16 samples, not {dtype}")
    if not container.fits(*samples.shape[:2]):
        raise ValueError(
            f"a stream holds at most {container.HARD_LIMIT:,} pixels, and {container.MAX_SIDE:,} along a side"
        )
    samples = samples.astype(dtype, copy=False)
    return samples.view(np.uint16) ^ np.uint16(0x8000) if dtype == np.int16 else samples


def _header(scan: Scan, growth: Growth, has_metadata: bool) -> Header:
    height, width, band_height = growth.layout
    return Header(
        width=width,
        height=height,
        channels=growth.channels,
        dtype=scan.pixels.dtype.newbyteorder("="),
        colors=1,
        exact=False,
        band_height=band_height,
        has_metadata=has_metadata,
        first_color=tuple(growth.tree.colors[1, : growth.channels].tolist()),
        channel_axis=growth.channels == 1 and scan.pixels.ndim == 3,
    )


def _fit(header: Header, metadata: Metadata, growth: Growth, errors: np.ndarray, max_bytes: float) -> tuple[bytes, int]:
    """The stream with the most of these stages that fits, and how many that is."""
    streams = [written(coder) for coder in (growth.tree_coder, *growth.coders)]
    ends = np.concatenate(growth.ends, axis=1)
    sizes = ends.sum(axis=0)
    opening = [container.metadata_block(metadata)] if header.has_metadata else []
    count = len(errors)
    while True:
        first = container.header_block(replace(header, colors=count, exact=bool(errors[count - 1] == 0)))
        data = container.sealed([first, *opening, *_chunks(streams, ends, sizes[:count], len(first))])
        if len(data) <= max_bytes:
            return data, count
        if count == 1:
            cause = " with its profile and pixel size; strip them or raise the cap" if opening else ""
            raise ValueError(f"the smallest stream for this picture is {len(data)} bytes{cause}")
        room = sizes[count - 1] - (len(data) - max_bytes)
        count = max(1, int(np.searchsorted(sizes, room, side="right")))


def _chunks(streams: list[bytes], ends: np.ndarray, sizes: np.ndarray, offset: int) -> list[bytes]:
    """Group the stages so that none waits for over a tenth more bytes than it needs."""
    blocks, done = [], 0
    while done + 1 < len(sizes):
        needed = offset + sizes[done + 1] - sizes[done]
        slack = max(0, needed // 10 - len(streams))  # longer numbers and checks take a few bytes too
        last = int(np.searchsorted(sizes, sizes[done + 1] + slack, side="right")) - 1
        tree, first, *others = (stream[a:b] for stream, a, b in zip(streams, ends[:, done], ends[:, last], strict=True))
        blocks.append(container.chunk_block(Chunk(last - done, [tree + first, *others])))
        offset, done = offset + len(blocks[-1]) + 2, last
    return blocks
