"""Importing this module lets Pillow's `Image.open`, `Image.save` and `ImageFile.Parser` handle .turt."""

from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile

import codec
from codec.format import container
from codec.format.container import DecodeError, Header
from codec.format.metadata import Metadata
from imgclust.io.units import as_dpi
from imgclust.scan import as_scan
from imgclust.units import MM_PER_UNIT

PEEK = 512  # bytes read at a time, until the metadata is in
FORMAT = "TURT"
OPTIONS = ("colors", "psnr", "max_bytes", "lossless", "simplify", "strip")
MODES = {(1, "uint8"): "L", (2, "uint8"): "LA", (3, "uint8"): "RGB", (4, "uint8"): "RGBA"}
MODES |= {(1, "uint16"): "I;16", (1, "int16"): "I"}


class TurtImageFile(ImageFile.ImageFile):
    format = FORMAT
    format_description = "Progressive colour splits"

    def _open(self) -> None:
        from codec.decoding.decoder import peek

        assert self.fp is not None
        start = self.fp.tell()
        try:  # metadata that is still on its way is passed on by the decoder
            header, metadata = peek(iter(partial(self.fp.read, PEEK), b""))
        except DecodeError as error:
            raise OSError(str(error)) from error
        self._mode, self._size = _mode(header), (header.width, header.height)
        self._mean = tuple(value + np.iinfo(header.dtype).min for value in header.first_color)
        self.info |= _info(metadata) | {"colors": header.last_colors, "exact": header.exact}
        self.tile = [(FORMAT, (0, 0, *self.size), start, (self.info,))]  # type: ignore[list-item]

    def load_prepare(self) -> None:
        """Begin with the first stage, since a Parser gives out its image one feed before it starts to decode."""
        self.im = Image.new(self.mode, self.size, self._mean).im


class TurtDecoder(ImageFile.PyDecoder):
    """`load` hands over its file, and gets the last whole stage. A Parser hands over bytes, and sees each arrive."""

    _pulls_fd = True

    def init(self, args: tuple[Any, ...]) -> None:
        self.info = args[0]
        self.decoder = codec.Decoder(container.HARD_LIMIT, lazy=True)  # Pillow has applied its own limit

    def decode(self, buffer: Any) -> tuple[int, int]:
        try:
            arrived = self.decoder.feed(self.fd.read() if self.fd else buffer)
            if self.fd:
                self.decoder.close()
            pixels = _pixels(arrived[-1]) if arrived else None
        except DecodeError as error:
            raise OSError(str(error)) from error
        self.info |= _info(self.decoder.metadata)
        if pixels is not None:
            self.info |= {"colors": arrived[-1].colors, "exact": arrived[-1].exact}
            self.set_as_raw(pixels.tobytes(), {"I": "I;16NS", "I;16": "I;16N"}.get(self.mode))
        return -1 if self.fd or self.decoder.finished else len(buffer), 0


def _mode(header: Header) -> str:
    if header.depth:
        raise OSError("the stream holds a volume, which codec.decode reads")
    if (header.channels, header.dtype.name) not in MODES:
        what = "labels of over 16 bits" if header.categorical else "several 16-bit channels"
        raise OSError(f"Pillow has no mode for {what}; codec.decode reads them in full")
    return MODES[header.channels, header.dtype.name]


def _pixels(stage: Any) -> np.ndarray:
    from codec.encoding.samples import storable
    from codec.export.screen import turned_over

    header = stage.header
    pixels = stage.image.astype(np.uint16) if header.categorical else storable(stage.image, header.dtype)
    return turned_over(pixels, header) if stage.metadata.inverted and header.dtype != np.int16 else pixels


def _info(metadata: Metadata) -> dict[Any, Any]:
    info: dict[str, Any] = {"icc_profile": metadata.profile} if metadata.profile else {}
    if metadata.spacing and metadata.unit in MM_PER_UNIT:
        inch = MM_PER_UNIT["inch"] / MM_PER_UNIT[metadata.unit]
        info["dpi"] = tuple(inch / step for step in metadata.spacing[::-1])
    return info | ({"dpi": metadata.dpi[::-1]} if metadata.dpi else {})


def _save(image: Image.Image, file: IO[bytes], _name: str | bytes) -> None:
    from codec.encoding.samples import stored_type

    given, options = image.encoderinfo, image.info | image.encoderinfo
    try:
        scan = as_scan(image)
        stored_type(scan.pixels)
    except ValueError as error:
        raise OSError(str(error)) from error
    alpha = scan.samples.shape[-1] in (2, 4)
    scan = replace(
        scan, alpha=alpha, profile=options.get("icc_profile"), dpi=as_dpi(*(options.get("dpi") or (0, 0))[::-1])
    )
    file.write(codec.encode(scan, categorical=False, **{name: given[name] for name in OPTIONS if name in given}))


Image.register_open(FORMAT, TurtImageFile, lambda start: start.startswith(container.MAGIC))
Image.register_decoder(FORMAT, TurtDecoder)
Image.register_save(FORMAT, _save)
Image.register_extension(FORMAT, ".turt")
