"""What a stream says about its pixels besides their values."""

import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from codec.format.container import DecodeError, Header, Reader, number_bytes

MAX_METADATA = 1 << 24
SPACES = range(1, 6)  # NIfTI's codes

Numbers = tuple[float, ...]


class Metadata(NamedTuple):
    profile: bytes | None = None  # ICC
    spacing: Numbers | None = None  # (y, x), or a volume's (z, y, x)
    unit: str | None = None
    inverted: bool = False  # low values are shown bright
    dpi: tuple[float, float] | None = None  # (y, x)
    channel_names: tuple[str, ...] | None = None
    plane_spacing: Numbers | None = None  # (y, x) of a volume whose slice gap is unknown
    affine: tuple[Numbers, ...] | None = None  # from a voxel's (x, y, z, 1) to right, anterior and superior
    space: int | None = None  # NIfTI's code for what the affine leads to
    positions: Numbers | None = None  # of unevenly spaced slices
    origins: tuple[Numbers, ...] | None = None  # of such slices, in the affine's space


def metadata_block(metadata: Metadata) -> bytes:
    fields = {name: value for name, value in metadata._asdict().items() if value and name != "profile"}
    body = json.dumps(fields, separators=(",", ":")).encode() + b"\n" + (metadata.profile or b"")
    if len(body) > MAX_METADATA:
        raise ValueError(f"the colour profile is over {MAX_METADATA >> 20} MiB; strip it")
    packed = zlib.compress(body, 9, wbits=-15)
    return number_bytes(len(packed)) + packed


def read_metadata(reader: Reader, header: Header, crc: int) -> tuple[Metadata, int]:
    packed = reader.take(reader.number())
    crc = reader.check(crc)
    try:
        inflater = zlib.decompressobj(wbits=-15)
        text, _, profile = inflater.decompress(packed, MAX_METADATA).partition(b"\n")
        if inflater.eof:
            return checked(json.loads(text) | {"profile": profile}, header), crc
    except (zlib.error, ValueError, TypeError, OverflowError, RecursionError):
        pass
    raise DecodeError("the stream is damaged: its metadata is malformed")


def checked(fields: dict[str, Any], header: Header) -> Metadata:
    """The fields that are known, in plain types. A ValueError names one that does not fit the picture."""

    def numbers(name: str, *shape: int, positive: bool = False) -> Any:
        if fields.get(name) is None:
            return None
        values = np.array(fields[name], float)
        if values.shape != shape or not np.isfinite(values).all() or (positive and values.min() <= 0):
            raise ValueError(f"{name} must be {' x '.join(map(str, shape))} {'positive ' * positive}numbers")
        return tuple(map(tuple, values.tolist()) if values.ndim > 1 else values.tolist())

    unit, names, space = map(fields.get, ("unit", "channel_names", "space"))
    if not isinstance(unit, str | None) or not (space is None or space in SPACES):
        raise ValueError("unit must be text, and space one of NIfTI's codes")
    if names is not None and [isinstance(name, str) for name in names] != [True] * (*header.pixel_shape, 1)[0]:
        raise ValueError("channel_names must be one text for each channel")
    return Metadata(
        profile=fields.get("profile") or None,
        spacing=numbers("spacing", len(header.shape), positive=True),
        unit=unit,
        inverted=bool(fields.get("inverted")),
        dpi=numbers("dpi", 2, positive=True),
        channel_names=names and tuple(names),
        plane_spacing=numbers("plane_spacing", 2, positive=True),
        affine=numbers("affine", 4, 4),
        space=space and int(space),
        positions=numbers("positions", header.depth),
        origins=numbers("origins", header.depth, 3),
    )
