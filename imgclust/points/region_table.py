"""Coordinates for the rows of `segment`'s own table: what the regions look like, and not where they are."""

import re
from typing import NamedTuple

import numpy as np

from imgclust.points.columns import read_points
from imgclust.points.table import Table

_MARKS = {"label", "pixels", "size", "centroid_y", "centroid_x"}
# The least spread that a trait is given, so that differences that nobody could see are not blown up into kinds.
LOG_SIZE, LOG_ELONGATION, SOLIDITY = 0.5, 0.3, 0.08


class Traits(NamedTuple):
    names: list[str]
    points: np.ndarray
    columns: list[int]  # that they were made from


def is_region_table(table: Table) -> bool:
    return set(_names(table)) >= _MARKS


def _names(table: Table) -> list[str]:
    return [name.strip().lower().replace(" ", "_") for name in table.names]


def region_traits(table: Table, decimal: str | None, like: Table | None = None) -> Traits:
    """Size, shape and each channel's brightness, scaled to count alike in `table`, or else in `like`."""
    traits, least = _measure(table, decimal)
    known, least = _measure(like, decimal) if like else (traits, least)
    if traits.names != known.names:
        raise ValueError(f"gives {', '.join(traits.names)}, and the known regions give {', '.join(known.names)}")
    return traits._replace(points=traits.points / np.maximum(known.points.std(0), least))


def _measure(table: Table, decimal: str | None) -> tuple[Traits, tuple[float, ...]]:
    """The traits as they are, and the least spread of each."""
    wanted = re.compile(r"size|major_axis|minor_axis|solidity|(mean|sd)(_(?!alpha).+)?")
    names = _names(table)
    columns = [c for c, name in enumerate(names) if wanted.fullmatch(name)]
    cells = read_points(table, columns, decimal, gaps=True).T
    # A region of nothing but padding has no brightness. A missing value counts as the usual one.
    found = {
        names[c]: np.where(np.isnan(values), np.nanmedian(values), values)
        for c, values in zip(columns, cells, strict=True)
        if not np.isnan(values).all()
    }
    for i in np.flatnonzero(~(cells[columns.index(names.index("size"))] > 0))[:1]:
        raise ValueError(f"row {table.rows[i]} gives its region no size above 0; mend it, or delete the row")
    traits = {"log size": (np.log(found["size"]), LOG_SIZE)}
    if "major_axis" in found and "minor_axis" in found:
        major, minor = found["major_axis"], found["minor_axis"]
        width = np.divide(minor, major, out=np.ones(len(major)), where=major > 0)
        traits["log elongation"] = -np.log(width.clip(0.05, 1)), LOG_ELONGATION
    if "solidity" in found:
        traits["solidity"] = found["solidity"], SOLIDITY
    for name, values in found.items():
        if name.startswith("mean"):  # means that differ by less than the pixels of one region do look alike
            traits[name] = values, float(np.median(found.get(name.replace("mean", "sd", 1), 0))) or 1e-12
    measures, least = zip(*traits.values(), strict=True)
    return Traits(list(traits), np.column_stack(measures), columns), least
