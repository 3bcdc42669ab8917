"""From a picture or a volume, and the user's wishes, to a stream. Every rule of encoding starts here."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from codec.encoding.chunks import Encoded, assemble
from codec.encoding.exact import encode_exact, finish_size
from codec.encoding.growth import Goal
from codec.encoding.headers import describe_samples, describe_scan
from codec.encoding.labels import split_labels
from codec.encoding.posters import encode_poster
from codec.encoding.samples import Samples, flatness
from codec.encoding.settings import Options, choose_style
from codec.format.container import Header
from codec.format.metadata import Metadata, metadata_block
from codec.format.profiles import to_srgb
from imgclust.scan import ChannelAxis, Scan, as_scan

LABEL_FLATNESS = 0.4  # integers of over 16 bits that are as flat as this are taken for labels
PROFILE_SHARE = 1 / 4  # of a cap on bytes; a larger colour profile is applied, not stored
LEAST_EXACT_BITS = 0.25  # a pixel; under a smaller cap on bytes, no finish is tried


class Report(NamedTuple):
    data: bytes
    header: Header
    psnr: float  # of what can be seen
    srgb: bool = False  # the colours were converted, as their profile did not fit

    @property
    def colors(self) -> int:
        return self.header.last_colors

    @property
    def exact(self) -> bool:
        return self.header.exact


def encode(
    image: Any,
    colors: int | None = None,
    psnr: float | None = None,
    max_bytes: int | None = None,
    lossless: bool = False,
    simplify: float | None = None,
    strip: bool = False,
    *,
    channel_axis: ChannelAxis = "auto",
    categorical: bool | None = None,
) -> bytes:
    """Encode a picture, volume or label map, from an array, a Scan or a Pillow image. With no limit it ends exact.

    colors, max_bytes: caps on the last stage's colours and on the stream's size.
    psnr: stop once the decoded picture reaches this many decibels.
    lossless: under a cap, make the stages those of an exact stream, which nothing smooths.
    simplify: how hard boundaries are smoothed to save bytes. 0 is not at all, and 1 the automatic strength.
    strip: leave out a Scan's colour profile, pixel size, affine and channel names.
    channel_axis: which axis of an array holds its 1 to 4 channels, or None. "auto" is as in `imgclust.segment`.
    categorical: the values are labels of up to 64 bits. By default, flat maps of integers of over 16 bits are.
    """
    options = Options(colors, psnr, max_bytes, lossless, simplify)
    return encode_with_report(image, options, strip, channel_axis, categorical).data


def encode_with_report(
    image: Any,
    options: Options,
    strip: bool = False,
    channel_axis: ChannelAxis = "auto",
    categorical: bool | None = None,
) -> Report:
    """`encode`, with what the stream's last stage reached."""
    scan = as_scan(image, None if categorical and channel_axis == "auto" else channel_axis)
    options.check()
    if categorical and (options.limited or options.simplify):
        raise ValueError("a categorical stream is exact, so it takes no limit and no simplify")
    if categorical is None:
        categorical = not (options.limited or options.simplify) and _looks_like_labels(scan)
    samples, header = describe_samples(scan, categorical)
    if scan.rgb or not isinstance(image, Scan):  # nothing says otherwise, so a last channel is shown as opacity
        header = replace(header, no_alpha=False)
    metadata = describe_scan(scan, header, strip)
    if categorical:
        made = assemble(header, _block(metadata), split_labels(samples, header))
    elif not options.limited or _has_few_colors(samples, options):
        made = encode_exact(samples, header, _block(metadata), options.simplify)
    else:
        return _encode_limited(samples, header, metadata, options, scan.alpha)
    return Report(made.data, made.header, math.inf)


def _block(metadata: Metadata) -> bytes:
    return metadata_block(metadata) if any(metadata) else b""


def _looks_like_labels(scan: Scan) -> bool:
    dtype = scan.pixels.dtype
    if dtype.kind not in "ui" or dtype.itemsize <= 2 or scan.samples.shape[-1] > 1:
        return False
    return flatness(Samples(np.asarray(scan.samples), dtype).excerpt(1 << 19).pixels).outlines >= LABEL_FLATNESS


def _has_few_colors(samples: Samples, options: Options) -> bool:
    """Whether a cap on colours is the only limit, and the picture is within it."""
    if options.psnr or options.max_bytes or options.simplify or not options.colors:
        return False
    return samples.excerpt(1 << 14).count_colors() <= options.colors and samples.count_colors() <= options.colors


def _encode_limited(samples: Samples, header: Header, metadata: Metadata, options: Options, alpha: bool) -> Report:
    """Only a channel that is known to be `alpha` can hide the others."""
    original, original_header, block = samples, header, _block(metadata)
    cap, pixels = float(options.max_bytes or np.inf), math.prod(header.shape)

    def exact_within_cap() -> Encoded | None:
        made = encode_exact(original, original_header, _block(metadata), options.simplify, cap)
        return made if len(made.data) <= cap and made.header.last_colors <= (options.colors or np.inf) else None

    only_bytes = options.colors is options.psnr is None
    may_fit = only_bytes and 8 * cap > LEAST_EXACT_BITS * pixels and finish_size(samples, header) < 1.5 * cap
    if may_fit and (exact := exact_within_cap()):
        return Report(exact.data, exact.header, math.inf)

    srgb = bool(metadata.profile) and len(block) > PROFILE_SHARE * cap and header.dtype == np.uint8
    if srgb:
        samples = samples._replace(pixels=to_srgb(samples.take(), metadata.profile, header.alpha))
        header, block = replace(header, exact=False), _block(metadata._replace(profile=None))
    if alpha and header.alpha and not (header.depth or options.lossless):
        samples, pixels, changed = _without_hidden(samples)
        header = replace(header, exact=header.exact and not changed)

    peak = 255 if header.dtype == np.uint8 else int(samples.pixels.max()) - int(samples.pixels.min())
    full_error = float(peak) ** 2 * pixels * header.channels  # at 0 dB
    error = 0 if options.psnr is None else full_error * 0.1 ** (options.psnr / 10) * (1 - 1e-9)
    goal = Goal(float(options.colors or np.inf), error, cap)
    made = encode_poster(samples, header, block, choose_style(samples, options, header.alpha), goal)
    if header.depth and made.error > error and options.psnr and options.colors is None:
        made = exact_within_cap() or made  # the excerpt's colours cannot bring the volume that near
    if len(made.data) > cap:
        cause = " with its profile and pixel size; strip them or raise the cap" if block else ""
        raise ValueError(f"the smallest stream for this picture is {len(made.data)} bytes{cause}")
    return Report(made.data, made.header, 10 * math.log10(full_error / made.error) if made.error else math.inf, srgb)


def _without_hidden(samples: Samples) -> tuple[Samples, int, bool]:
    """Give all fully transparent pixels one colour. Also returns how many others there are, and if any changed."""
    hidden = samples.pixels[..., -1] == np.iinfo(samples.dtype).min
    colors = samples.pixels[hidden]
    seen = max(1, hidden.size - len(colors))
    if (colors == colors[:1]).all():
        return samples, seen, False
    pixels = samples.pixels.copy()
    pixels[hidden] = np.rint(colors.mean(axis=0))
    return samples._replace(pixels=pixels), seen, True
