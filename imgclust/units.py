"""The units of length that a scan may have, kept free of heavy imports."""

MM_PER_UNIT = {
    "pm": 1e-9,
    "angstrom": 1e-7,
    "nm": 1e-6,
    "um": 1e-3,
    "mm": 1.0,
    "cm": 10.0,
    "dm": 100.0,
    "m": 1e3,
    "km": 1e6,
    "inch": 25.4,
    "foot": 304.8,
}
