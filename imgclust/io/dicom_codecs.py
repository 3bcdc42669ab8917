"""A pydicom decoder plugin on imagecodecs, for the JPEG family beyond the baseline that Pillow reads."""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

NAME = "imgclust"
_DECODERS = {
    **dict.fromkeys((uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k_decode"
    ),
}
DECODER_DEPENDENCIES = dict.fromkeys(_DECODERS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in _DECODERS


def decode_frame(data: bytes, runner: Any) -> bytes:
    name = _DECODERS[runner.transfer_syntax]
    if name == "jpeg8_decode" and b"\xff\xd9" not in data:  # libjpeg would paint the rest grey
        raise ValueError("its JPEG data are cut off")
    # pydicom converts colour as the file's tags say, so libjpeg must leave it alone.
    plain = (
        {"colorspace": "RGB", "outcolorspace": "RGB"}
        if name == "jpeg8_decode" and runner.samples_per_pixel == 3
        else {}
    )
    frame = getattr(imagecodecs, name)(data, **plain)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", int(frame.shape[-1] != runner.samples_per_pixel))
    if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # JPEG 2000 undoes these itself
        runner.set_option("photometric_interpretation", "RGB")
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    return frame.tobytes()


for _syntax in _DECODERS:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode_frame"))
