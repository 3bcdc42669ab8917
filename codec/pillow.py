"""Importing this module lets Pillow's `Image.open`, `Image.save` and `ImageFile.Parser` handle .turt."""

from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile

import codec
from codec.encoding.samples import storable
from codec.format import container
from codec.format.container import DecodeError, IncompleteError, Metadata, Reader
from imgclust.io.layout import MM_PER_UNIT
from imgclust.scan import Scan, as_scan

FORMAT = "TURT"
OPTIONS = ("colors", "psnr", "max_bytes", "lossless", "simplify", "strip")
MODES = {(1, "uint8"): "L", (2, "uint8"): "LA", (3, "uint8"): "RGB", (4, "uint8"): "RGBA"}
MODES |= {(1, "uint16"): "I;16", (1, "int16"): "I"}


class TurtImageFile(ImageFile.ImageFile):
    format = FORMAT
    format_description = "Progressive colour splits"

    def _open(self) -> None:
        assert self.fp is not None
        start, reader = self.fp.tell(), Reader(self.fp.read(container.MAX_HEADER))
        try:
            header, crc = container.read_header(reader)
            if header.has_metadata:
                self.fp.seek(start + reader.position)
                with suppress(IncompleteError):  # it is still on its way, and the decoder will pass it on
                    self.info |= _info(_read_metadata(self.fp, crc))
        except IncompleteError:
            raise OSError("the stream ends before its first stage") from None
        except DecodeError as error:
            raise OSError(str(error)) from error
        if (header.channels, header.dtype.name) not in MODES:
            raise OSError("Pillow has no mode for several 16-bit channels; codec.decode reads them in full")
        self._mode, self._size = MODES[header.channels, header.dtype.name], (header.width, header.height)
        self._mean = tuple(value + np.iinfo(header.dtype).min for value in header.first_color)
        self.info |= {"colors": header.colors, "exact": header.exact}
        self.tile = [ImageFile._Tile(FORMAT, (0, 0, *self.size), start, (self.info,))]

    def load_prepare(self) -> None:
        """Begin with the first stage, since a Parser gives out its image one feed before it starts to decode."""
        self.im = Image.new(self.mode, self.size, self._mean).im


class TurtDecoder(ImageFile.PyDecoder):
    """`load` hands over its file, and gets the last whole stage. A Parser hands over bytes, and sees each arrive."""

    _pulls_fd = True

    def init(self, args: tuple[Any, ...]) -> None:
        self.info = args[0]
        self.decoder = codec.Decoder(container.HARD_LIMIT)  # Pillow has applied its own limit

    def decode(self, buffer: Any) -> tuple[int, int]:
        try:
            arrived = self.decoder.feed(self.fd.read() if self.fd else buffer)
            if self.fd:
                self.decoder.close()
        except DecodeError as error:
            raise OSError(str(error)) from error
        self.info |= _info(self.decoder.metadata)
        if arrived:
            stage = arrived[-1]
            self.info |= {"colors": stage.colors, "exact": stage.exact}
            self.set_as_raw(stage.image.data.cast("B"), {"I": "I;16NS", "I;16": "I;16N"}.get(self.mode))
        return -1 if self.fd or self.decoder.finished else len(buffer), 0


def _read_metadata(file: IO[bytes], crc: int) -> Metadata:
    reader = Reader(block := bytearray(file.read(container.MAX_HEADER)))
    block += file.read(min(Reader(block).number(), 2 * container.MAX_METADATA))
    return container.read_metadata(reader, crc)[0]


def _info(metadata: Metadata) -> dict[Any, Any]:
    info: dict[str, Any] = {"icc_profile": metadata.profile} if metadata.profile else {}
    if metadata.spacing and metadata.unit in MM_PER_UNIT:
        inch = MM_PER_UNIT["inch"] / MM_PER_UNIT[metadata.unit]
        info["dpi"] = tuple(inch / step for step in metadata.spacing[::-1])
    return info


def _save(image: Image.Image, file: IO[bytes], _name: str | bytes) -> None:
    given, options = image.encoderinfo, image.info | image.encoderinfo
    try:
        pixels = storable(as_scan(image).pixels)
    except ValueError as error:
        raise OSError(str(error)) from error
    dpi = options.get("dpi") or (0, 0)
    spacing = tuple(MM_PER_UNIT["inch"] / float(dots) for dots in dpi[::-1]) if min(dpi) > 0 else None
    scan = Scan(pixels, "YXC"[: pixels.ndim], spacing, "mm" if spacing else None, profile=options.get("icc_profile"))
    file.write(codec.encode(scan, **{name: given[name] for name in OPTIONS if name in given}))


Image.register_open(FORMAT, TurtImageFile, lambda start: start.startswith(container.MAGIC))
Image.register_decoder(FORMAT, TurtDecoder)
Image.register_save(FORMAT, _save)
Image.register_extension(FORMAT, ".turt")
