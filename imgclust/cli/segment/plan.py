"""Planning the `segment` command: its inputs, and the outputs of each."""

from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from imgclust.cli.batch import Job, exit_status, outcomes_of
from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, find_images, kind_of
from imgclust.cli.segment.batch_tables import BatchTables
from imgclust.cli.segment.fields import group_fields
from imgclust.cli.segment.labelling import filters_of
from imgclust.cli.segment.maps import find_map
from imgclust.cli.segment.work import work
from imgclust.cli.staging import identity
from imgclust.io.labels import label_suffix


def segment_all(args: Namespace) -> int:
    if args.output and args.output.exists() and not args.output.is_dir():
        raise ValueError(f"{args.output}: -o needs a folder, and this is a file")
    if args.dicom_seg and not find_spec("highdicom"):
        raise ImportError("--dicom-seg needs highdicom: pip install 'imgclust[dicom-seg]'")
    also_read = [path for path in (args.mask, args.labels, args.classes_from) if path]
    for path in also_read:
        path.stat()
    sources = find_images(args.inputs, args, leave_out=also_read)
    if args.channel_files:
        sources = group_fields(sources, args.channel_files)
    if args.labels:
        sources, given = _with_labels(sources, args.labels)
        also_read += given

    jobs = [_plan(source, args) for source in sources]
    tables = BatchTables.of(sources, args)
    outcomes = outcomes_of(work, jobs, args, also_read)
    if tables:
        tables.write(jobs, outcomes, also_read)
    return exit_status(outcomes)


def _with_labels(sources: list[Source], place: Path) -> tuple[list[Source], list[Path]]:
    """The sources that are not themselves another's labels, and their label files."""
    given = []
    for source in sources:
        with suppress(ValueError):  # each job reports its own
            given.append(find_map(place, source))
    taken = set(map(identity, given))
    sources = [source for source in sources if identity(source.path) not in taken] or sources
    if len(sources) > 1 and place in given:
        raise UsageError(f"--labels {place} is one file, but there are {len(sources)} inputs; name a folder")
    return sources, given


def _plan(source: Source, args: Namespace) -> Job:
    kind = kind_of(source.path)
    suffix = label_suffix(kind, volume=len(source.slices) > 0 and not args.channel_files)
    maps = [source.output(f".{name}{suffix}", args.output) for name in ("labels", "classes")]
    if suffix == ".png":  # an earlier run may have needed 32 bits
        maps = [wide if not path.exists() and (wide := path.with_suffix(".tif")).exists() else path for path in maps]
    if args.labels and not source.problem:
        try:
            if identity(find_map(args.labels, source)) == identity(maps[0]):
                if any(filters_of(args)):
                    raise ValueError(f"the filtered labels would replace {maps[0]}; give -o with another folder")
                del maps[0]  # it is in its place already
        except ValueError as error:
            source = source._replace(problem=str(error))
    wanted = {".overlay.png": True, ".regions.csv": True, ".regions.geojson": args.geojson}
    wanted |= {".report.html": args.report, ".seg.dcm": args.dicom_seg, ".binary.png": args.binary}
    others = [source.output(end, args.output) for end in wanted if wanted[end]]
    return Job(source, (*maps, *others), _is_tiled(source, kind, args))


def _is_tiled(source: Source, kind: str | None, args: Namespace) -> bool:
    if not args.scheduler or kind != "tiff":
        return kind == "zarr"
    from imgclust.io.tiff import is_large

    return is_large(source.path)
