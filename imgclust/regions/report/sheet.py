"""The contact sheet of a batch."""

import re
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from imgclust.regions.report.page import asset

_START = '<!doctype html>\n<meta charset="utf-8">\n<meta name="generator" content="imgclust contact sheet">\n'


def write_contact_sheet(path: Path, rows: list[dict[str, Any]]) -> None:
    """`rows` are those of images.csv. The sheet shows the overlays from their own files, as they scroll into sight."""
    total = sum(int(row["count"]) for row in rows)
    head = '<meta name="viewport" content="width=device-width">\n<title>Regions</title>\n'
    head += f"<style>{asset('style.css')}</style>"
    header = f"<header><h1>{len(rows):,} image{'s' * (len(rows) != 1)}, {total:,} regions</h1></header>"
    path.write_text(f'{_START}{head}\n{header}\n<nav class="sheet">\n{"".join(map(_card, rows))}</nav>\n', "utf-8")


def is_contact_sheet(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(len(_START)) == _START


def _card(row: dict[str, Any]) -> str:
    # The table spells out the bytes of a name that is not UTF-8, and the link needs them back.
    path = Path(re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda byte: chr(int(byte[1], 16)), row["name"]))
    address, name = "./" + quote(path.as_posix(), errors="surrogateescape"), escape(row["name"].removeprefix("./"))
    figures = f"{int(row['count']):,} regions, covering {float(row['area_fraction']):.1%}"
    picture = f'<img loading="lazy" alt="" src="{address}.overlay.png">'
    return f'<a href="{address}.report.html">{picture}<b>{name}</b><span>{figures}</span></a>\n'
