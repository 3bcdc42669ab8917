"""Sizes as people write them: 50, 20um2, 5mL. Free of heavy imports, since the command's options use it."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

from imgclust.units import MM_PER_UNIT

_MM3_PER_VOLUME = {"l": 1e6, "ml": 1e3, "cc": 1e3, "ul": 1.0, "nl": 1e-3, "pl": 1e-6, "fl": 1e-9}
_SIZE = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *([a-z]*)(?:\^?([23]))?")


class Size(NamedTuple):
    text: str
    amount: float  # pixels, mm^2 or mm^3
    ndim: int | None  # None for pixels

    @classmethod
    def of(cls, size: Any) -> "Size":
        text = unicodedata.normalize("NFKC", str(size)).strip().lower().replace("\N{GREEK SMALL LETTER MU}", "u")
        if text == "inf":
            return cls(text, math.inf, None)
        if match := _SIZE.fullmatch(text):
            amount, unit, power = float(match[1]), match[2], int(match[3] or 0)
            if unit == "px" or not (unit or power):
                return cls(str(size), amount, None)
            if unit in _MM3_PER_VOLUME and not power:
                return cls(str(size), amount * _MM3_PER_VOLUME[unit], 3)
            if unit in MM_PER_UNIT and power:
                return cls(str(size), amount * MM_PER_UNIT[unit] ** power, power)
        raise ValueError(f"{size!r} is not a count of pixels, an area such as 20um2 or a volume such as 5mL")

    def in_unit(self, unit: str | None, ndim: int) -> float:
        """This area or volume in the square or cube of a scan's unit."""
        if self.ndim != ndim:
            kinds = ("an area", "a volume")[:: 1 if ndim == 3 else -1]
            raise ValueError(f"{self.text} is {kinds[0]}, but this {ndim}-D image needs {kinds[1]}")
        if unit not in MM_PER_UNIT:
            raise ValueError(
                f"{self.text} needs the pixel size and its unit, which this image lacks; "
                "give them as in --spacing 0.65um (a Scan in Python), or give a count of pixels"
            )
        return self.amount / MM_PER_UNIT[unit] ** ndim
