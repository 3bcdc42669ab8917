"""Deciding which of a table's columns are coordinates, and reading their cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from imgclust.points.table import Table, holds_numbers, is_missing

_NOT_A_MEASURE = re.compile(r"(?i:(.*[_ .])?id|index|date|label|class|target|cluster(_\d+)?)|.*[a-z]I[dD]")
_COUNTER = re.compile(r"|#|n|no\.?|nr\.?|row|idx|unnamed: 0", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}\b)")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_NUMBER = {
    mark: re.compile(rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d?\d?([{group}]\d\d\d)+)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in ((".", ","), (",", "."))
}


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


def identifies(table: Table, column: int) -> bool:
    """Whether a column names or classes the rows, and measures nothing."""
    name = table.names[column].strip()
    return bool(_NOT_A_MEASURE.fullmatch(name) or _COUNTER.fullmatch(name)) or not holds_numbers(table.columns[column])


def coordinate_columns(table: Table, label: int | None) -> list[int]:
    """The columns of numbers, but for identifiers, row counters, dates and classes."""
    chosen = []
    for c, (name, cells) in enumerate(zip(map(str.strip, table.names), table.columns, strict=True)):
        counts_rows = _COUNTER.fullmatch(name) and c == 0 and all(cell.strip().isdecimal() for cell in cells)
        if counts_rows and name.lower() == "n":  # also a usual name for a measured count
            counts_rows = all(int(a) + 1 == int(b) for a, b in pairwise(cells))
        if c != label and holds_numbers(cells) and not counts_rows and not _NOT_A_MEASURE.fullmatch(name):
            chosen.append(c)
    if not chosen:
        raise ValueError(f"no column of coordinates among {list_names(table.names)}; name them with --columns")
    return chosen


def read_points(table: Table, columns: list[int], decimal: str | None = None, gaps: bool = False) -> np.ndarray:
    """A row for each point. `decimal` is "." or ",", or None to find it. With `gaps`, a missing value is NaN."""
    for c, cells in enumerate(table.columns):
        if _TOTAL.fullmatch(str(cells[-1]).strip()) and cells[-1] not in cells[:-1]:
            raise _bad_cell(table, len(cells) - 1, c, "marks a summary row, not a point; delete that row")
    points = None
    if isinstance(table.columns, np.ndarray) or (decimal != "," and not _may_group(table, columns)):
        with suppress(ValueError):
            points = np.array([table.columns[c] for c in columns], float)
    if points is None:
        texts = {
            c: [_GROUP_SPACE.sub("", cell.strip().replace("\u2212", "-")) for cell in table.columns[c]] for c in columns
        }
        decimal = decimal or _find_decimal(table, texts)
        points = np.array([[_number(cell, decimal) for cell in texts[c]] for c in columns])
    for i, place in np.argwhere(~np.isfinite(points.T)):
        missing = is_missing(str(table.columns[columns[place]][i]))
        if missing and gaps:
            points[place, i] = np.nan
            continue
        problem = "is not a finite number; fill it in" if missing else "is not a plain number; mend it"
        raise _bad_cell(table, i, columns[place], problem + ", or leave the column out with --columns")
    return points.T


def _may_group(table: Table, columns: list[int]) -> bool:
    """Whether every point in these columns could stand between thousands, as in 1.292."""
    dotted = (cell.strip() for c in columns for cell in table.columns[c] if "." in cell)
    return table.delimiter != "," and bool(_EITHER.fullmatch(next(dotted, ""))) and all(map(_EITHER.fullmatch, dotted))


def _find_decimal(table: Table, texts: dict[int, list[str]]) -> str:
    """The decimal mark, by the cells that can be read only one way, or else by the delimiter."""
    sure: dict[str, list[tuple[int, int]]] = {".": [], ",": []}
    doubts: dict[tuple[int, str], int] = {}  # for a column and a mark, the first row that can be read both ways
    for c, cells in texts.items():
        for i, cell in enumerate(cells):
            if either := _EITHER.fullmatch(cell):
                doubts.setdefault((c, either[1]), i)
            elif len(marks := [mark for mark in sure if _NUMBER[mark].fullmatch(cell)]) == 1:
                sure[marks[0]].append((i, c))
    if all(sure.values()):
        problem = "is ambiguous, as the table has both decimal points and commas; use one kind"
        raise _bad_cell(table, *min(sure.values(), key=len)[0], problem)
    proven = next((mark for mark in sure if sure[mark]), None)
    decimal = proven or ("," if table.delimiter == ";" else ".")
    for (c, mark), i in doubts.items():
        whole = any(cell.lstrip("+-").isdecimal() for cell in texts[c])
        if mark == decimal:  # beside 900, a column's 1.292 looks like thousands unless the delimiter speaks for it
            clear = bool(proven) or not whole or table.delimiter in ",;"
        else:  # a column of nothing but 1.292 and the like may come from a program with the other mark
            clear = bool(proven) and whole and not any(decimal in cell for cell in texts[c])
        if not clear:
            raise _bad_cell(table, i, c, "is ambiguous: decimals or thousands? Say --decimal point or --decimal comma")
    return decimal


def _number(cell: str, decimal: str) -> float:
    if not _NUMBER[decimal].fullmatch(cell):
        return np.nan
    return float(cell.replace("," if decimal == "." else ".", "").replace(",", "."))


def read_classes(table: Table, column: int) -> np.ndarray:
    classes = [str(cell).strip() for cell in table.columns[column]]
    if "" in classes:
        raise _bad_cell(table, classes.index(""), column, "is no class; fill it in, or delete the row")
    return np.array(classes)


def _bad_cell(table: Table, i: int, column: int, problem: str) -> ValueError:
    cell, name = str(table.columns[column][i]), table.names[column].strip()
    where = f"row {table.rows[i]}, column {column + 1}" + (f" ({name})" if table.header and name else "")
    return ValueError(f"{where}: {repr(cell[:40]) if cell.strip() else 'an empty cell'} {problem}")
