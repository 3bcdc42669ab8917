"""Reading and writing tables. Libraries find the encoding and delimiter; this finds the header and the data rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise, takewhile
from typing import BinaryIO

import chardet
import clevercsv
import numpy as np

SNIFFED_CHARACTERS = 20_000
MOST_SUBHEADERS = 4
SAMPLE_ROWS = 500  # enough to tell a column of numbers from one of text

# Also what only looks like a number, such as $5 or 1 234: its column should get an error, not be taken for text.
_NUMERIC = re.compile(r"[-+\u2212($€£¥<>~' ]*[.,]?\d[\d.,'\u2019\s]*(e[-+\u2212]?\d+)?[\s%$€£¥)-]*", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
_DOTTED_DATE = re.compile(r"\d+\.\d\d?\.\d+")
_UNIT = re.compile(r"[(\[].+[)\]]|%|°[CF]?|[nuµμmck]?[mglLsV](\^?[23²³])?|px|pixels?|microns?|sec|min|deg|a\.?u\.?")
_MISSING = re.compile(r"|[-?.\u2013\u2014]|#?n/?a|nan|null|none|[-+]?inf(inity)?|#.+[!?]", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: Sequence[Sequence[str]] | np.ndarray  # cells as they were written; an array's own numbers for .npy
    rows: Sequence[int]  # each data row's number in the file, from 1
    header: int = 0  # the header's row, or 0
    delimiter: str = ","
    encoding: str = "utf-8"
    subheader: Sequence[list[str]] = ()  # the rows of other names and of units below the header


def is_number(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip())) and not _DOTTED_DATE.match(cell.strip())


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def holds_numbers(cells: Sequence[str] | np.ndarray) -> bool:
    """Whether at least half of the cells that have a value are numbers."""
    if isinstance(cells, np.ndarray):
        return cells.dtype.kind in "buif"
    values = [cell for cell in cells[:: len(cells) // SAMPLE_ROWS + 1] if not is_missing(cell)]
    return 2 * sum(map(is_number, values)) >= max(1, len(values))


def read_table(data: bytes, header: int | None = None) -> Table:
    """Parse a file's bytes. `header` is the header's row, 0 if there is none, or None to find it."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return _from_array(np.load(io.BytesIO(data), allow_pickle=False))
    encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise ValueError("not a CSV, TSV or .npy table")
    text = data.decode(encoding)
    delimiter = _find_delimiter(text, header)
    records = dict(_records(text, delimiter))
    if not records:
        raise ValueError("the table is empty")
    if delimiter in " \t":
        _align_names(records)
    if header is None:
        header = _find_header(records)
    elif header and header not in records:
        raise ValueError(f"row {header} is blank, so it cannot be the header")
    rows = [row for row in records if row > header]
    subheader = list(takewhile(lambda row: _names_only(records[row]), rows[: MOST_SUBHEADERS * bool(header)]))
    subheader = subheader if len(subheader) < len(rows) and not _names_only(records[rows[len(subheader)]]) else []
    rows = rows[len(subheader) :]
    if not rows:
        raise ValueError("the table has a header and no data")
    names = records.get(header, [])
    if delimiter == " " and len(names) > (width := max(len(records[row]) for row in rows)):
        raise ValueError(f"row {header} has {len(names)} names for {width} columns; quote any name that holds a space")
    table = _assemble(names, {row: records[row] for row in rows}, header, delimiter, encoding.lower())
    return replace(table, subheader=[records[row] for row in subheader])


def _names_only(cells: list[str]) -> bool:
    """Whether a row has no number, and no mark of a missing one but empty cells."""
    return not any(is_number(cell) or (is_missing(cell) and cell.strip(" -")) for cell in cells)


def _find_delimiter(text: str, header: int | None) -> str:
    """CleverCSV's choice, unless the commas that it would split at are decimal marks."""
    sample = text[:SNIFFED_CHARACTERS].rsplit("\n", 1)[0] if len(text) > SNIFFED_CHARACTERS else text
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(",;\t| "))
    if dialect and dialect.delimiter not in ("", ","):
        return str(dialect.delimiter)
    first, *lines = sample.strip().splitlines() or [""]
    one_column = "," not in first and "," in sample and all(map(_COMMA_NUMBER.fullmatch, filter(None, lines)))
    if one_column and (header or 0) <= 1:
        if header is None and not is_number(first):
            raise ValueError(
                "the first row may be a title, or name one column of decimal commas; delete it, or use --header"
            )
        return ";"

    def share_of_numbers(delimiter: str) -> float:
        cells = [cell.strip() for line in lines for cell in line.split(delimiter)]
        return sum(bool(_COMMA_NUMBER.fullmatch(cell.replace(".", ","))) for cell in cells) / max(len(cells), 1)

    return max([",", *(mark for mark in ";\t" if sample.count(mark) >= len(lines))], key=share_of_numbers)


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its number as a spreadsheet shows it."""
    row, lines = 0, io.StringIO(text, newline="")
    try:
        for row, cells in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " ", strict=True), 1
        ):
            if "".join(cells).strip():
                yield row, cells[:-1] if delimiter == " " and not cells[-1] else cells
    except csv.Error as error:
        raise ValueError(f"row {row + 1} has a stray quotation mark or an overlong cell ({error})") from None


def _align_names(records: dict[int, list[str]]) -> None:
    """Put names over their columns: numpy writes a # before them, and R gives its column of row names none."""
    for names, cells in pairwise(records.values()):
        if any(map(is_number, cells)):
            row_names = cells[0] == "1" or not is_number(cells[0])
            if names[0] == "#" and len(names) == len(cells) + 1:
                del names[0]
            elif row_names and 1 < len(names) == len(cells) - 1 and not any(map(is_number, names)):
                names.insert(0, "")
            return


def _find_header(records: dict[int, list[str]]) -> int:
    """The row of names above the data, or 0. Whatever lies above that is a title; without one, titles are deleted."""
    sample = list(records.values())[:: len(records) // SAMPLE_ROWS + 1]
    sample = list(dropwhile(lambda cells: not any(map(is_number, cells)), sample))
    if not sample:
        raise ValueError("the table has no numbers")
    width = max(Counter(map(len, sample)).items(), key=lambda item: item[::-1])[0]
    numeric = [c for c in range(width) if holds_numbers([cells[c] for cells in sample if len(cells) == width])]

    def values(row: int) -> list[str]:
        return [records[row][c].strip() if c < len(records[row]) else "" for c in numeric]

    def is_title(row: int) -> bool:
        cells = [cell for cell in records[row] if cell.strip()]
        if not records[row][0].strip() and len(cells) == width - 1:  # names, but for the index's
            return False
        is_units = all(_UNIT.fullmatch(cell.strip()) for cell in cells) and not records[row][0].strip()
        return len(cells) < min(3, len(numeric)) and not is_number(cells[0]) and not is_units

    above = list(takewhile(lambda row: not all(map(is_number, values(row))), records))
    if len(above) == len(records):  # every row has a gap, which reading the numbers will report
        above = list(takewhile(lambda row: not any(map(is_number, values(row))), records))
    named = [row for row in above if not is_title(row) and not any(map(is_number, values(row)))]
    named = [row for row in named if not all(map(is_missing, values(row)))]
    if named:
        *higher, last = named
        full = list(takewhile(lambda row: all(values(row)), reversed(higher)))
        if full and all(_UNIT.fullmatch(cell) for cell in values(last) if not is_missing(cell)):
            return full[-1]  # the names, perhaps again in other words, and then the units
        if last - 1 in full and len(numeric) > 1:
            raise ValueError(f"rows {last - 1} and {last} both look like the header; choose one with --header")
        return last
    if above and not all(map(is_title, above)):
        row = next(row for row in above if not is_title(row))
        raise ValueError(
            f"row {row} is not all numbers or all names; mend it, or use --header {row} if it is the header"
        )
    first = next(row for row in records if row not in above)
    if _may_be_names(
        values(first), [cells[c].strip() for cells in sample[1:] if len(cells) == width for c in numeric if c]
    ):
        raise ValueError(f"row {first} may be a header of numbers; say which with --header {first} or --header 0")
    for row in above:  # only titles
        del records[row]
    return 0


def _may_be_names(cells: list[str], below: list[str]) -> bool:
    """Rising whole numbers that are years, or stand over fractions as 0, 1, 2 or wavelengths do."""
    if len(cells) < 2 or not all(map(str.isdecimal, cells)) or any(int(a) >= int(b) for a, b in pairwise(cells)):
        return False
    years = all(map(_YEAR.fullmatch, cells)) and not all(map(_YEAR.fullmatch, below))
    return years or 2 * sum(map(str.isdecimal, below)) < len(below)


def _assemble(names: list[str], data: dict[int, list[str]], header: int, delimiter: str, encoding: str) -> Table:
    width = len(names) or Counter(map(len, data.values())).most_common(1)[0][0]
    for row, cells in data.items():
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise ValueError(
                    f"row {row} has {len(cells)} cells, not {width}; quote any cell that holds {delimiter!r}"
                )
            data[row] = (cells + [""] * width)[:width]
    columns = [[cells[c] for cells in data.values()] for c in range(width)]
    return Table(names or _numbered(width), columns, list(data), header, delimiter, encoding)


def _from_array(array: np.ndarray) -> Table:
    if array.dtype.kind not in "buif" or array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"the array is {array.dtype} of shape {array.shape}; it needs a row of numbers for each point")
    columns = array.reshape(len(array), -1).T
    return Table(_numbered(len(columns)), columns, range(1, len(array) + 1))


def _numbered(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def write_table(file: BinaryIO, table: Table, added: dict[str, list[str]], tabs: bool) -> None:
    """Write the table's own cells as they were, then the added columns, under names that it does not have yet."""
    names = list(table.names)
    for name in added:
        choices = [name, *(f"{name}_{number}" for number in range(2, len(names) + 3))]
        names.append(next(choice for choice in choices if choice not in map(str.strip, names)))
    # The same encoding gives back the same bytes, even if it was guessed wrongly.
    encoding = "utf-8-sig" if table.encoding[:6] in ("utf-16", "utf-32") else table.encoding.replace("ascii", "utf-8")
    text = io.TextIOWrapper(file, encoding, newline="")
    writer = csv.writer(text, delimiter="\t" if tabs else ";" if table.delimiter == ";" else ",")
    writer.writerow(names)
    writer.writerows((cells[: len(table.names)] + [""] * len(names))[: len(names)] for cells in table.subheader)
    writer.writerows(zip(*table.columns, *added.values(), strict=True))
    text.detach()


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell that we write as a formula."""
    return "'" + cell if cell.startswith(tuple("=+-@")) and not re.fullmatch(r"[-+][\d.,]+", cell) else cell
