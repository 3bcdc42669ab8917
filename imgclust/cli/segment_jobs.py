"""Planning the `segment` command's outputs, and the table of a whole batch."""

import os
from argparse import Namespace
from pathlib import Path

from imgclust.cli import console
from imgclust.cli.batch import Job, exit_status, outcomes_of
from imgclust.cli.inputs import Source, find_images, kind_of
from imgclust.cli.segment_work import work
from imgclust.cli.staging import Guard, Staging, exists_message
from imgclust.io.labels import label_suffix
from imgclust.io.table import holds_all, join_tables


def segment_all(args: Namespace) -> int:
    if args.output and args.output.exists() and not args.output.is_dir():
        raise ValueError(f"{args.output}: -o needs a folder, and this is a file")
    masks = [args.mask] if args.mask else []
    sources = find_images(args.inputs, args, leave_out=masks)
    jobs = [_plan(source, args) for source in sources]
    folders = _batch_folders(sources, args)
    if not folders:
        return exit_status(outcomes_of(work, jobs, args, masks))

    root = os.path.commonpath(list(map(os.path.abspath, folders)))
    combined = (args.output or (folders[0] if len(folders) == 1 else Path())) / "regions.csv"
    if combined.exists() and not (args.force or args.skip_existing):
        raise ValueError(exists_message(combined) + ", or --skip-existing to resume")
    outcomes = outcomes_of(work, jobs, args, masks)
    tables = {
        os.path.relpath(job.source.path, root): job.source.output(".regions.csv", args.output)
        for job, outcome in zip(jobs, outcomes, strict=True)
        if outcome.status != "failed"
    }
    if tables:
        read = [*masks, *(source.path for source in sources)]
        with Staging(args.force, Guard.of(read)) as staging:
            draft = staging.path(combined)
            join_tables(draft, tables)
            staging.force |= combined.is_file() and holds_all(draft, combined)  # a resumed batch only adds rows
        console.say(f"table of {len(tables)} inputs -> {combined}")
    return exit_status(outcomes)


def _plan(source: Source, args: Namespace) -> Job:
    kind = kind_of(source.path)
    suffix = label_suffix(kind, volume=bool(source.slices))
    maps = [source.output(f".{name}{suffix}", args.output) for name in ("labels", "classes")]
    if suffix == ".png":  # an earlier run may have needed 32 bits
        maps = [wide if not path.exists() and (wide := path.with_suffix(".tif")).exists() else path for path in maps]
    others = [".overlay.png", ".regions.csv"] + [".regions.geojson"] * args.geojson
    return Job(source, (*maps, *(source.output(each, args.output) for each in others)), _is_tiled(source, kind, args))


def _is_tiled(source: Source, kind: str | None, args: Namespace) -> bool:
    if not args.scheduler or kind != "tiff":
        return kind == "zarr"
    from imgclust.io.tiff import is_large

    return is_large(source.path)


def _batch_folders(sources: list[Source], args: Namespace) -> list[Path]:
    """The folders that hold a batch's inputs; none if this is no batch."""
    named_folder = any(Path(each).is_dir() and kind_of(Path(each)) is None for each in args.inputs)
    if len(sources) == 1 and (len(sources[0].slices) > 1 or not named_folder):
        return []
    return sorted({source.path.parent for source in sources if not source.problem and source.path.exists()})
