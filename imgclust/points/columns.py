"""Deciding which of a table's columns are coordinates, and reading their cells."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from imgclust.points.table import Table, holds_numbers, is_missing

_NOT_A_MEASURE = re.compile(r"(?i:(.*[_ .])?id|index|date|label|class|target|cluster(_\d+)?)|.*[a-z]I[dD]")
_COUNTER = re.compile(r"|#|n|no\.?|nr\.?|row|idx|unnamed: 0", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_GROUP_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}\b)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def find_column(table: Table, name: str) -> int:
    """A column by its name, or else by its number from 1."""
    names, name = [each.strip() for each in table.names], name.strip()
    found = [c for c, each in enumerate(names) if each == name]
    found = found or [c for c, each in enumerate(names) if each.casefold() == name.casefold()]
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns are named {name!r}; give the number of one")
    if found:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise ValueError(f"no column {name!r}; there are {list_names(names)}")


def list_names(names: Sequence[str]) -> str:
    shown = [name.strip() or "(unnamed)" for name in names[:8]]
    return ", ".join(shown) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def coordinate_columns(table: Table, label: int | None) -> list[int]:
    """The columns of numbers, but for identifiers, row counters, dates and classes."""
    chosen = []
    for c, (name, cells) in enumerate(zip(map(str.strip, table.names), table.columns, strict=True)):
        counts_rows = _COUNTER.fullmatch(name) and c == 0 and all(cell.strip().isdecimal() for cell in cells)
        if c != label and holds_numbers(cells) and not counts_rows and not _NOT_A_MEASURE.fullmatch(name):
            chosen.append(c)
    if not chosen:
        raise ValueError(f"no column of coordinates among {list_names(table.names)}; name them with --columns")
    return chosen


def read_points(table: Table, columns: list[int]) -> np.ndarray:
    for c, cells in enumerate(table.columns):
        if _TOTAL.fullmatch(str(cells[-1]).strip()) and cells[-1] not in cells[:-1]:
            raise _bad_cell(table, len(cells) - 1, c, "marks a summary row, not a point; delete that row")
    points = None
    with suppress(ValueError):
        points = np.array([table.columns[c] for c in columns], float)
    if points is None:
        points = _read_slowly(table, columns)
    for i, place in np.argwhere(~np.isfinite(points.T))[:1]:
        missing = is_missing(str(table.columns[columns[place]][i]))
        problem = "is not a finite number; fill it in" if missing else "is not a plain number; mend it"
        raise _bad_cell(table, i, columns[place], problem + ", or leave the column out with --columns")
    return points.T


def _read_slowly(table: Table, columns: list[int]) -> np.ndarray:
    """Allow decimal commas, spaces between thousands and typeset minus signs. Bad cells become NaN."""
    cells = [[_GROUP_SPACE.sub("", cell.strip().replace("\u2212", "-")) for cell in table.columns[c]] for c in columns]

    def having(mark: str) -> list[tuple[int, int, str]]:
        found = ((i, c, cell) for c, column in zip(columns, cells, strict=True) for i, cell in enumerate(column))
        return [(i, c, cell) for i, c, cell in found if mark in cell and np.isfinite(_number(cell))]

    commas = having(",")
    if commas and (dots := having(".")):
        i, c, _ = min(commas, dots, key=len)[0]
        raise _bad_cell(table, i, c, "is ambiguous, as the table has both decimal points and commas; use one kind")
    if commas and table.delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, _, cell in commas):
        raise _bad_cell(
            table, *commas[0][:2], "is ambiguous; write decimals with a point, and thousands without a comma"
        )
    return np.array([list(map(_number, column)) for column in cells])


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def read_classes(table: Table, column: int) -> np.ndarray:
    classes = [str(cell).strip() for cell in table.columns[column]]
    if "" in classes:
        raise _bad_cell(table, classes.index(""), column, "is no class; fill it in, or delete the row")
    return np.array(classes)


def _bad_cell(table: Table, i: int, column: int, problem: str) -> ValueError:
    cell, name = str(table.columns[column][i]), table.names[column].strip()
    where = f"row {table.rows[i]}, column {column + 1}" + (f" ({name})" if table.header and name else "")
    return ValueError(f"{where}: {repr(cell[:40]) if cell.strip() else 'an empty cell'} {problem}")
