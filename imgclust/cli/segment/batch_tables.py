"""What a whole batch gets: regions.csv, images.csv and a contact sheet."""

import os
from argparse import Namespace
from collections.abc import Callable
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from imgclust.cli import console
from imgclust.cli.batch import Job, Outcome
from imgclust.cli.inputs import Source, kind_of
from imgclust.cli.staging import Guard, Staging, exists_message
from imgclust.io import read_scan
from imgclust.io.table import holds_all, join_tables, path_cell, read_columns, read_rows, write_rows
from imgclust.regions.report import is_contact_sheet, write_contact_sheet
from imgclust.regions.summary import NEEDS, summarise

Row = dict[str, Any]


class BatchTables(NamedTuple):
    folder: Path  # where they go
    root: str  # the folder from which they name the inputs
    args: Namespace

    @classmethod
    def of(cls, sources: list[Source], args: Namespace) -> "BatchTables | None":
        """None if this is no batch. Refuses, before any work, to replace the tables of another."""
        named_folder = any(Path(each).is_dir() and kind_of(Path(each)) is None for each in args.inputs)
        is_series = len(sources) == 1 and len(sources[0].slices) > 1 and not args.channel_files
        folders = sorted({source.path.parent for source in sources if not source.problem and source.path.exists()})
        if not folders or is_series or (len(sources) == 1 and not named_folder):
            return None
        folder = args.output or (folders[0] if len(folders) == 1 else Path())
        for name in ["regions.csv", "images.csv"] + ["report.html"] * args.report:
            if (folder / name).exists() and not (args.force or args.skip_existing):
                raise ValueError(exists_message(folder / name) + ", or --skip-existing to resume")
        return cls(folder, os.path.commonpath(list(map(os.path.abspath, folders))), args)

    def write(self, jobs: list[Job], outcomes: list[Outcome], also_read: list[Path]) -> None:
        made = [(job, outcome) for job, outcome in zip(jobs, outcomes, strict=True) if outcome.status != "failed"]
        if not made:
            return
        guard = Guard.of([*also_read, *(job.source.path for job in jobs)])
        regions, images, sheet = (self.folder / name for name in ("regions.csv", "images.csv", "report.html"))
        rows = [self._row(job, outcome) for job, outcome in made]
        tables = {row["file"]: self._output(job, ".regions.csv") for row, (job, _) in zip(rows, made, strict=True)}
        resumed = self.args.skip_existing and images.is_file() and next(read_rows(images), []) == list(rows[0])
        earlier = _earlier_rows(images, rows) if resumed and regions.is_file() else []
        if self.args.rule and resumed:  # a skipped image's share is in no file of its own
            shares = {row["name"]: row["unfamiliar"] for row in _rows_in(images)}
            rows = [row | {"unfamiliar": shares.get(row["name"])} if row["unfamiliar"] is None else row for row in rows]
        rows = earlier + rows

        def publish(path: Path, write: Callable[[Path], None], loses_nothing: Callable[[Path], bool]) -> None:
            with Staging(self.args.force, guard) as staging:
                write(draft := staging.path(path))
                staging.force |= path.is_file() and loses_nothing(draft)

        carried = {row["file"] for row in earlier}
        publish(regions, lambda to: join_tables(to, tables, regions, carried), lambda new: holds_all(new, regions))
        publish(images, lambda to: write_rows(to, rows), lambda _: resumed)
        console.say(f"tables of {len(rows)} input{'s' * (len(rows) != 1)} -> {regions}, {images}")
        if self.args.report:
            publish(sheet, lambda to: write_contact_sheet(to, rows), lambda _: is_contact_sheet(sheet))
            console.say(f"contact sheet -> {sheet}")

    def _output(self, job: Job, end: str) -> Path:
        return job.source.output(end, self.args.output)

    def _row(self, job: Job, outcome: Outcome) -> Row:
        summary = outcome.facts.get("summary")
        if summary is None:  # skipped; the run that made its files may have stopped before it wrote a table
            classes = next(path for path in job.outputs if path.name.startswith(job.source.name + ".classes."))
            shape = read_scan(classes, max_pixels=self.args.max_pixels, lazy=True).spatial_shape
            summary = summarise(read_columns(self._output(job, ".regions.csv"), NEEDS), prod(shape))
            summary |= {"unfamiliar": None} if self.args.rule else {}
        name = os.path.relpath(self._output(job, ".x"), self.folder).removesuffix(".x")
        return {"file": path_cell(os.path.relpath(job.source.path, self.root)), **summary, "name": path_cell(name)}


def _rows_in(images: Path) -> list[Row]:
    header, *cells = read_rows(images)
    return [dict(zip(header, row, strict=True)) for row in cells if len(row) == len(header)]


def _earlier_rows(images: Path, rows: list[Row]) -> list[Row]:
    """The rows of the inputs that an earlier run had and this one has not."""
    names, files = {row["name"] for row in rows}, {row["file"] for row in rows}
    earlier = [row for row in _rows_in(images) if row["name"] not in names]
    if twin := next((row["file"] for row in earlier if row["file"] in files), None):
        raise ValueError(f"{images} lists another {twin}; name the earlier folder too, so that the two differ")
    return earlier
