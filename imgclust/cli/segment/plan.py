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
from imgclust.cli.segment.maps import LABEL_ENDINGS, SEED_ENDINGS, find_map
from imgclust.cli.segment.work import work
from imgclust.cli.staging import Guard, identity
from imgclust.io.labels import label_suffix


def segment_all(args: Namespace) -> int:
    if args.output and args.output.exists() and not args.output.is_dir():
        raise ValueError(f"{args.output}: -o needs a folder, and this is a file")
    if args.dicom_seg and not find_spec("highdicom"):
        raise ImportError("--dicom-seg needs highdicom: pip install 'imgclust[dicom-seg]'")
    also_read = [path for path in (args.mask, args.labels, args.classes_from, args.seeds, args.model) if path]
    also_read += args.marks or []
    for path in also_read:
        path.stat()
    sources = find_images(args.inputs, args, leave_out=also_read)
    if args.channel_files:
        sources = group_fields(sources, args.channel_files)
    for option, endings in ("labels", LABEL_ENDINGS), ("seeds", SEED_ENDINGS):
        if place := getattr(args, option):
            sources, given = _with_maps(sources, option, place, endings)
            also_read += given
    if taught := args.marks or args.model:
        from imgclust.cli.segment.teaching import find_marks, model_for

        sources, marked = find_marks(sources, args.marks or [])
        also_read += [path for _, path in marked]

    jobs = [_plan(source, args) for source in sources]
    tables = BatchTables.of(sources, args)
    args.rule = None  # workers get the fitted part of a model, which is small
    if taught:
        if args.save_model and any(args.save_model.resolve() == path.resolve() for job in jobs for path in job.outputs):
            raise UsageError(f"--save-model {args.save_model} is the name of another output")
        read = [*also_read, *(path for source in sources for path in source.slices or [source.path])]
        args.rule = model_for(marked, args, Guard.of(read)).rule
    outcomes = outcomes_of(work, jobs, args, also_read)
    if tables:
        tables.write(jobs, outcomes, also_read)
    return exit_status(outcomes)


def _with_maps(
    sources: list[Source], option: str, place: Path, endings: tuple[str, ...]
) -> tuple[list[Source], list[Path]]:
    """The sources that are not themselves another's labels or seeds, and the files of those."""
    given = []
    for source in sources:
        with suppress(ValueError):  # each job reports its own
            given.append(find_map(place, source, endings))
    taken = set(map(identity, given))
    sources = [source for source in sources if identity(source.path) not in taken] or sources
    if len(sources) > 1 and place in given:
        raise UsageError(f"--{option} {place} is one file, but there are {len(sources)} inputs; name a folder")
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
