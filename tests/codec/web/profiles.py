"""Small ICC profiles that are far from sRGB: both have linear tones, and one has wide primaries."""

import struct

D50 = (0.9642, 1.0, 0.8249)
PRIMARIES = {b"r": (0.6097, 0.3111, 0.0195), b"g": (0.2053, 0.6257, 0.0609), b"b": (0.1492, 0.0632, 0.7445)}
LINEAR = b"curv" + struct.pack(">IIHH", 0, 1, 256, 0)


def _xyz(values):
    return struct.pack(">3i", *(round(65536 * value) for value in values))


def _profile(space, tags):
    table, body = struct.pack(">I", len(tags)), b""
    for name, tag in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(tag))
        body += tag
    header = struct.pack(">I4xI4s4s4s12x4s28x", 128 + len(table + body), 0x02100000, b"mntr", space, b"XYZ ", b"acsp")
    return (header + _xyz(D50)).ljust(128, b"\0") + table + body


WHITE = {b"wtpt": b"XYZ \0\0\0\0" + _xyz(D50)}
GREY_PROFILE = _profile(b"GRAY", WHITE | {b"kTRC": LINEAR})
RGB_PROFILE = _profile(
    b"RGB ",
    WHITE
    | {name + b"XYZ": b"XYZ \0\0\0\0" + _xyz(values) for name, values in PRIMARIES.items()}
    | {name + b"TRC": LINEAR for name in PRIMARIES},
)
