"""Region tables as CSV."""

import csv
from collections.abc import Iterator
from pathlib import Path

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


def join_tables(path: Path, tables: dict[str, Path]) -> None:
    """Write the rows of several tables as one, after a `file` column. A column that a table lacks stays empty."""
    columns = list(dict.fromkeys(name for table in tables.values() for name in next(_rows(table), ())))
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["file", *columns])
        for name, table in tables.items():
            # The same path, but no spreadsheet takes it for a formula.
            name = "./" + name if name.startswith(_FORMULA_STARTS) else name
            rows = _rows(table)
            header = next(rows, [])
            if header != columns:
                places = [header.index(column) if column in header else None for column in columns]
                rows = (["" if place is None else row[place] for place in places] for row in rows)
            writer.writerows([name, *row] for row in rows)


def holds_all(table: Path, other: Path) -> bool:
    """Whether every row of `other` is in `table`, so that replacing one with the other loses nothing."""

    def digests(path: Path) -> Iterator[int]:
        rows = _rows(path)
        header = next(rows, [])
        yield hash(tuple(header[:2]))
        for row in rows:
            yield hash((len(row) - len(header), frozenset(cell for cell in zip(header, row, strict=False) if cell[1])))

    return set(digests(other)).issubset(digests(table))


def _rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        yield from csv.reader(file)
