"""What a stream's header and metadata say of a scan."""

import math
from typing import Any

import numpy as np

from codec.encoding.samples import Samples, stored_type, whole_range
from codec.format import container
from codec.format.container import ARRAY_TYPES, Header
from codec.format.metadata import Metadata, checked
from imgclust.scan import Scan

BAND_PIXELS = 1 << 20
SLAB_PIXELS = 1 << 22  # at most; a slab starts with no slice before it, and must learn anew
LEAST_SLICES = 8


def describe_samples(scan: Scan, categorical: bool) -> tuple[Samples, Header]:
    """The header is that of an exact stream, but for its colours."""
    pixels = np.asarray(scan.samples)
    channels, array_type = pixels.shape[-1], pixels.dtype.newbyteorder("=")
    if channels > (1 if categorical else 4):
        most = "a label map has one channel" if categorical else "a stream holds 1 to 4 channels"
        raise ValueError(f"{most}, and this has {channels}")
    if array_type not in ARRAY_TYPES:
        raise ValueError(f"a stream cannot hold {array_type} values")
    if categorical:
        low, high = whole_range(pixels)
        if array_type.kind == "f" and not -(2**63) <= low <= high < 2**63:
            raise ValueError(f"its values run from {low:.10g} to {high:.10g}, and a label has at most 64 bits")
        dtype, channels = np.dtype(np.uint16), 4 if low < 0 else max(1, -(-high.bit_length() // 16))
    else:
        dtype = stored_type(pixels)
    depth, height, width = (0, *scan.spatial_shape)[-3:]
    header = Header(
        width=width,
        height=height,
        channels=channels,
        dtype=dtype,
        colors=1,
        exact=True,
        band_height=_band_height(scan.spatial_shape, categorical),
        has_metadata=False,
        first_color=(),
        channel_axis=pixels.shape[-1] == 1 and scan.axes.endswith("C"),
        categorical=categorical,
        no_alpha=pixels.shape[-1] in (2, 4) and not scan.alpha,
        depth=depth,
        array_type=array_type if categorical or array_type != dtype else None,
    )
    if not header.possible:
        raise ValueError(f"{' x '.join(map(str, header.shape[::-1]))} pixels is more than a stream holds")
    return Samples(pixels, dtype), header


def _band_height(shape: tuple[int, ...], categorical: bool) -> int:
    pixels = math.prod(shape)
    if len(shape) == 2:
        return -(-shape[0] // min(container.MAX_BANDS, max(1, pixels // BAND_PIXELS)))
    # A small scan is still shared among a few cores. Labels are quick, and would lose more by it.
    size = SLAB_PIXELS if categorical else min(max(pixels // 8, BAND_PIXELS // 2), SLAB_PIXELS)
    slabs = min(max(1, min(pixels // size, shape[0] // LEAST_SLICES)), container.MAX_SLABS)
    fitting = container.HARD_LIMIT // ((shape[1] + 2) * (shape[2] + 2)) - 2
    return max(1, min(-(-shape[0] // slabs), fitting))


def describe_scan(scan: Scan, header: Header, strip: bool) -> Metadata:
    fields: dict[str, Any] = {"inverted": scan.inverted}
    if not strip:
        fields |= {name: getattr(scan, name) for name in ("profile", "spacing", "unit", "dpi", "channel_names")}
        if header.depth:
            fields |= {name: scan.geometry.get(name) for name in ("affine", "space", "origins")}
            fields |= {"positions": scan.positions, "space": fields["space"] or None}
            if not scan.spacing and "plane_steps" in scan.geometry:
                fields |= {"plane_spacing": scan.geometry["plane_steps"], "unit": scan.geometry.get("plane_unit")}
    return checked(fields, header)
