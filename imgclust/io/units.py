"""Units of length as files spell them, and telling a pixel size from a print resolution."""

import math
import re
from collections.abc import Sequence

from imgclust.units import MM_PER_UNIT

FINEST_PRINT = 10_000  # dots an inch. No program makes up a finer resolution, so one can only be a calibration

_PREFIXES = {"pico": "p", "nano": "n", "micro": "u", "milli": "m", "centi": "c", "deci": "d", "": "", "kilo": "k"}
_SPELLINGS = {
    **{prefix + word: letter + "m" for prefix, letter in _PREFIXES.items() for word in ("meter", "metre")},
    **dict.fromkeys(("µm", "μm", "micron"), "um"),
    **dict.fromkeys(("å", "ångström"), "angstrom"),
    **dict.fromkeys(("in", "inche"), "inch"),
    **dict.fromkeys(("ft", "feet"), "foot"),
    **{unit: unit for unit in MM_PER_UNIT},
}


def unit_name(text: object) -> str | None:
    """One spelling for each unit of length."""
    word = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), str(text or ""))  # ImageJ's
    singular = word.lower().removesuffix("s")
    if singular in ("pixel", "px", "unknown", "none"):
        return None
    known = _SPELLINGS.get(singular) if word != "ms" else None
    return known or (word if word.isalpha() else None)  # it is written into tables, so it must be a plain word


def in_one_unit(sizes: dict[str, tuple[float, str | None]]) -> tuple[dict[str, float], str | None]:
    """Each axis's step in the unit of X, and that unit. A step that cannot be converted is left out."""
    unit = sizes["X"][1]
    steps = {}
    for axis, (step, own) in sizes.items():
        if own == unit:
            steps[axis] = step
        elif own in MM_PER_UNIT and unit in MM_PER_UNIT:
            steps[axis] = step * MM_PER_UNIT[own] / MM_PER_UNIT[unit]
    return steps, unit


def in_handy_unit(steps: Sequence[float], unit: str) -> tuple[tuple[float, ...], str]:
    """The steps in whichever of m, mm, um and nm keeps the last one readable."""
    last = steps[-1] * MM_PER_UNIT[unit]
    handy = "m" if last >= 100 else "mm" if last >= 0.01 else "um" if last >= 1e-5 else "nm"
    return tuple(float(f"{step * MM_PER_UNIT[unit] / MM_PER_UNIT[handy]:.12g}") for step in steps), handy


def as_dpi(down: float, across: float) -> tuple[float, float] | None:
    """A print resolution, unless it is the 0, 1 or 0/0 that programs write for none."""
    return (float(down), float(across)) if all(1 < float(dots) < math.inf for dots in (down, across)) else None


def is_screen_size(step: float, unit: str | None) -> bool:
    """Whether a pixel size is just 72 or 96 dots an inch, which a converter took for a calibration."""
    mm = step * MM_PER_UNIT.get(unit or "", 0)
    return any(math.isclose(mm * dots, MM_PER_UNIT["inch"], rel_tol=3e-4) for dots in (72, 96))
