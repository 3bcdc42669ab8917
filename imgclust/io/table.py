"""Region tables as CSV."""

import csv
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

_ROWS = 4096  # formatted at a time
_FORMULA_STARTS = tuple("=+-@\t\r")


def write_table(path: Path, table: dict[str, np.ndarray]) -> None:
    """Write the columns of `measure`."""
    columns = list(table.values())
    line = ",".join("%.10g" if column.dtype.kind == "f" else "%s" for column in columns) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(table) + "\n")
        for start in range(0, len(columns[0]), _ROWS):
            rows = zip(*(column[start : start + _ROWS].tolist() for column in columns), strict=True)
            file.writelines(map(line.__mod__, rows))


def read_columns(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Some columns of a table that `write_table` wrote."""
    rows = read_rows(path)
    header = next(rows, [])
    if missing := [name for name in names if name not in header]:
        raise ValueError(f"{path} has no column {missing[0]}; use --force in place of --skip-existing to write it anew")
    cells = np.array(list(_arranged(rows, header, names)), str).reshape(-1, len(names))
    return {
        name: column if name == "unit" else column.astype(float) for name, column in zip(names, cells.T, strict=True)
    }


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Write rows that have the same keys. None is an empty cell."""
    with _writer(path, rows[0]) as writer:
        writer.writerows([f"{cell:.10g}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows)


def join_tables(path: Path, tables: dict[str, Path], earlier: Path, carried: Collection[str]) -> None:
    """Write the rows of several tables as one, after a `file` column. A column that a table lacks stays empty.

    The rows of the files `carried` come first, from the `earlier` joined table.
    """
    headers = [next(read_rows(table), []) for table in [earlier] * bool(carried) + list(tables.values())]
    columns = list(dict.fromkeys(["file", *(name for header in headers for name in header)]))
    with _writer(path, columns) as writer:
        if carried:
            rows = read_rows(earlier)
            writer.writerows(row for row in _arranged(rows, next(rows, []), columns) if row[0] in carried)
        for name, table in tables.items():
            rows = read_rows(table)
            writer.writerows([name, *row] for row in _arranged(rows, next(rows, []), columns[1:]))


def path_cell(path: str) -> str:
    """The same path, as it reads back from a table, and so that no spreadsheet takes it for a formula."""
    return ("./" * path.startswith(_FORMULA_STARTS) + path).encode(errors="backslashreplace").decode()


def holds_all(table: Path, other: Path) -> bool:
    """Whether every row of `other` is in `table`, so that replacing one with the other loses nothing.

    Files may be named from another folder, as they are when a batch grows to take in a second one.
    """

    def digests(path: Path) -> Iterator[int]:
        rows = read_rows(path)
        header = next(rows, [])
        yield hash(tuple(header[:2]))
        for row in rows:
            cells = zip(header, [*map(os.path.basename, row[:1]), *row[1:]], strict=False)
            yield hash((len(row) - len(header), frozenset(cell for cell in cells if cell[1])))

    return set(digests(other)).issubset(digests(table))


def read_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        yield from csv.reader(file)


def _arranged(rows: Iterator[list[str]], header: list[str], columns: Sequence[str]) -> Iterator[list[str]]:
    if header == columns:
        return filter(None, rows)
    places = [header.index(column) if column in header else len(header) for column in columns]
    return ([row[place] if place < len(row) else "" for place in places] for row in rows if row)


@contextmanager
def _writer(path: Path, header: Iterable[str]) -> Iterator[Any]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        yield writer
