"""Putting the viewer's assets, the browser decoder and a stream into one page."""

import json
import re
import zlib
from base64 import b64encode
from collections import deque
from importlib.resources import files
from typing import BinaryIO, NamedTuple

import numpy as np

from codec.decoding.decoder import Decoder
from codec.decoding.stage import Stage
from codec.encoding.samples import Samples, storable, stored_type
from codec.web.viewer.survey import survey

# These become one module, so each comes after those that it imports, and no two declare the same name.
SCRIPTS = "dom stream state tones sheet view picture paths turtle colors curve player svg cut save main"
PIECE = 3 << 16  # bytes in one element; the page unpacks one at a time
MOST_ORIGINAL = 1 << 27  # bytes of a volume that a page holds beside its stream
KINDS = ("grey", "grey + alpha", "RGB", "RGBA")


class Written(NamedTuple):
    last: Stage
    cut: bool  # the stream is cut short
    holds_original: bool


def write_page(
    file: BinaryIO, name: str, data: bytes, original: np.ndarray | None = None, max_pixels: int | None = None
) -> Written:
    """Write the page for a stream. `original` is the image that was encoded."""
    decoder = Decoder(max_pixels)
    stages = deque(decoder.read(data), maxlen=2)
    last = decoder.stage or decoder.close()  # with no stage, that raises
    header, metadata, split = last.header, last.metadata, stages[0] if last.is_finish else last
    samples = None if original is None else _fitting(original, last)
    found = survey(split, last, None if samples is None else storable(samples.pixels, header.dtype))
    packed = b""
    if samples and not found.exact and not (header.depth and samples.pixels.nbytes > MOST_ORIGINAL):
        packed = _pack(samples.take().reshape(-1, header.channels))
    about = {
        "name": name,
        "details": _details(last),
        "noun": "label" if header.categorical else "colour",
        "colors": split.colors,
        "stages": split.colors + last.is_finish,
        "reached": last.colors,
        "planned": header.last_colors,
        "cut": not decoder.finished,
        "bytes": last.nbytes,
        "exact": found.exact,
        "comparable": found.exact or bool(packed),
        "profile": metadata.profile and b64encode(metadata.profile).decode(),
        "inverted": metadata.inverted,
        "window": found.window and {"values": found.window.values.tolist(), "levels": found.window.levels.tolist()},
        "counts": found.counts.tolist(),
        "errors": found.errors,
    }

    head, tail = _asset("viewer/page.html").replace("/* style */", _asset("viewer/style.css")).split("<!-- data -->")
    # With no "<" in it, a file's name cannot end its element.
    facts = json.dumps(about).replace("<", "\\u003c")
    file.write(f'{head}<script type="application/json" id="about">{facts}</script>\n'.encode())
    for kind, payload in (("stream", data), ("original", packed)):
        for start in range(0, len(payload), PIECE):
            piece = b64encode(payload[start : start + PIECE])
            file.write(b'<script type="text/plain" class="%s">%s</script>\n' % (kind.encode(), piece))
    modules = (re.sub(r"(?m)^import .*\n", "", _asset(f"viewer/{script}.js")) for script in SCRIPTS.split())
    file.write(f'<script type="module">\n{_asset("turt.js")}\n{"".join(modules)}</script>{tail}'.encode())
    return Written(last, not decoder.finished, bool(packed))


def _asset(path: str) -> str:
    return files("codec.web").joinpath(path).read_text("utf-8")


def _details(last: Stage) -> list[str]:
    header, metadata, times = last.header, last.metadata, " \N{MULTIPLICATION SIGN} "
    details = [times.join(f"{side:,}" for side in header.shape[::-1])]
    if header.categorical:
        details.append("labels")
    else:
        details.append(f"{header.channels} channels" if header.no_alpha else KINDS[header.channels - 1])
        details.append(f"{8 * header.dtype.itemsize}-bit" + " signed" * (header.dtype.kind == "i"))
    if spacing := metadata.spacing or metadata.plane_spacing:
        steps = times.join(f"{step:.4g}" for step in spacing[::-1])
        details.append(f"{'voxel' if len(spacing) > 2 else 'pixel'} {steps} {metadata.unit or ''}".rstrip())
    return details


def _fitting(original: np.ndarray, last: Stage) -> Samples:
    header = last.header
    if header.categorical:
        raise ValueError("a label map has no PSNR, and a whole one is its own original")
    shape = (*header.shape, header.channels)
    if original.shape not in (shape, shape[:-1] * (header.channels == 1)) or stored_type(original) != header.dtype:
        raise ValueError(
            f"the original is {original.dtype} of shape {original.shape}, and the stream {header.dtype} of {shape}"
        )
    return Samples(original.reshape(shape), header.dtype)


def _pack(stored: np.ndarray) -> bytes:
    """Each byte less that of the pixel before, deflated."""
    rows = np.ascontiguousarray(stored, stored.dtype.newbyteorder("<")).view(np.uint8)
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(np.diff(rows, axis=0, prepend=np.zeros_like(rows[:1])).tobytes()) + packer.flush()
