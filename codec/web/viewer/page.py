"""Putting the viewer's assets, the browser decoder and a stream into one page."""

import json
import re
import zlib
from base64 import b64encode
from importlib.resources import files
from typing import Any, BinaryIO

import numpy as np

from codec.decoding.decoder import Decoder
from codec.decoding.stage import Stage
from imgclust.display import Window, display_window

# These become one module, so each comes after those that it imports, and no two declare the same name.
SCRIPTS = "dom stream state tones view picture paths turtle colors curve player svg cut save main"
PIECE = 3 << 16  # bytes in one element; the page unpacks one at a time
STRIP = 1 << 20  # pixels compared at a time
KINDS = ("grey", "grey + alpha", "RGB", "RGBA")


def write_page(file: BinaryIO, name: str, data: bytes, decoder: Decoder, original: np.ndarray | None = None) -> None:
    """Write the page for `data`, which `decoder` has been fed. `original` is the image that was encoded."""
    header, last, metadata = decoder.header, decoder.stage, decoder.metadata
    assert header is not None and last is not None
    details = [f"{header.width:,} \N{MULTIPLICATION SIGN} {header.height:,}", KINDS[header.channels - 1]]
    details.append(f"{8 * header.dtype.itemsize}-bit" + " signed" * (header.dtype.kind == "i"))
    if metadata.spacing:
        steps = " \N{MULTIPLICATION SIGN} ".join(f"{step:.4g}" for step in metadata.spacing[::-1])
        details.append(f"pixel {steps} {metadata.unit or ''}".rstrip())
    if original is not None:
        original = _fitting(original, (header.height, header.width, header.channels), header.dtype)
    window = None if metadata.profile else _window(last.image if original is None else original)
    about = {
        "name": name,
        "details": details,
        "colors": last.colors,
        "planned": header.colors,
        "cut": not decoder.finished,
        "exact": last.exact,
        "profile": metadata.profile and b64encode(metadata.profile).decode(),
        "bytes": last.nbytes,
        "inverted": metadata.inverted,
        "window": window and {"values": window.values.tolist(), "levels": window.levels.tolist()},
        "errors": _errors(last.palette, 0, []) if last.exact else None,
    }
    packed = b""
    if original is not None:
        original = original.reshape(-1, header.channels)
        about["errors"] = errors = _compare(last, original)
        about["exact"] = not errors["squared"]
        packed = b"" if about["exact"] else _pack(original)

    head, tail = _asset("viewer/page.html").replace("/* style */", _asset("viewer/style.css")).split("<!-- data -->")
    # With no "<" in it, a file's name cannot end its element.
    facts = json.dumps(about).replace("<", "\\u003c")
    file.write(f'{head}<script type="application/json" id="about">{facts}</script>\n'.encode())
    for kind, payload in (("stream", data[: last.nbytes]), ("original", packed)):
        for start in range(0, len(payload), PIECE):
            piece = b64encode(payload[start : start + PIECE])
            file.write(b'<script type="text/plain" class="%s">%s</script>\n' % (kind.encode(), piece))
    modules = (re.sub(r"(?m)^import .*\n", "", _asset(f"viewer/{script}.js")) for script in SCRIPTS.split())
    file.write(f'<script type="module">\n{_asset("turt.js")}\n{"".join(modules)}</script>{tail}'.encode())


def _asset(path: str) -> str:
    return files("codec.web").joinpath(path).read_text("utf-8")


def _fitting(original: np.ndarray, shape: tuple[int, int, int], dtype: np.dtype) -> np.ndarray:
    if np.atleast_3d(original).shape != shape or original.dtype.newbyteorder("=") != dtype:
        raise ValueError(
            f"the original is {original.dtype} of shape {original.shape}, and the stream {dtype} of {shape}"
        )
    return original.astype(dtype, copy=False)


def _window(image: np.ndarray) -> Window | None:
    if image.dtype == np.uint8:
        return None
    samples = np.atleast_3d(image)
    return display_window(samples[..., :3], rgb=True) if samples.shape[2] >= 3 else display_window(samples[..., 0])


def _compare(last: Stage, original: np.ndarray) -> dict[str, Any]:
    labels, palette = last.labels.ravel(), last.palette.astype(float)
    residuals, squared = np.zeros(palette.shape), 0.0
    for start in range(0, len(labels), STRIP):
        strip = labels[start : start + STRIP].astype(np.intp)
        for channel, column in enumerate(original[start : start + STRIP].T):
            difference = column - palette[strip, channel]
            residuals[:, channel] += np.bincount(strip, difference, len(palette))
            squared += difference @ difference
    return _errors(original, squared, residuals.astype(np.int64).ravel().tolist())


def _errors(samples: np.ndarray, squared: float, residuals: list[int]) -> dict[str, Any]:
    """The last stage's squared error and each colour's summed error, from which the page gets every stage's PSNR."""
    peak = 255 if samples.dtype == np.uint8 else int(samples.max()) - int(samples.min())
    return {"peak": max(peak, 1), "squared": squared, "residuals": residuals}


def _pack(pixels: np.ndarray) -> bytes:
    """The samples as a stream stores them, each byte less that of the pixel before, deflated."""
    stored = pixels.view(np.uint16) ^ 0x8000 if pixels.dtype == np.int16 else pixels
    rows = np.ascontiguousarray(stored, stored.dtype.newbyteorder("<")).view(np.uint8)
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(np.diff(rows, axis=0, prepend=np.zeros_like(rows[:1])).tobytes()) + packer.flush()
