"""What the `decode` command does with each input."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from codec.cli.outputs import extension, plain_format, write_pixels, write_stages
from codec.cli.pipes import binary_outputs, check_input, is_pipe, open_input
from codec.decoding.decoder import Decoder, peek
from codec.decoding.stage import Stage
from codec.export import FORMATS
from codec.export.screen import is_shown
from codec.format.container import DecodeError, Header
from codec.format.metadata import Metadata
from imgclust.cli import console
from imgclust.cli.batch import Job, Result, exit_status, outcomes_of, run_jobs
from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, describe, find_files
from imgclust.cli.staging import STDIO, Staging
from imgclust.scan import Scan
from imgclust.threads import thread_count, thread_map

PIECE = 1 << 16  # bytes fed at a time
PEEK = 512


def decode_all(args: Namespace) -> int:
    sources = find_files(args.inputs, ".turt")
    check_input(sources)
    if args.info:
        outcomes = outcomes_of(_inspect_one, [Job(source, ()) for source in sources], args)
        for source, outcome in zip(sources, outcomes, strict=True):
            if outcome.status == "done" and not args.json:
                print(_listing(source, outcome.facts))
        return exit_status(outcomes)
    paths = binary_outputs(sources, f".decoded.{args.format or 'png'}", args)
    if paths[0].suffix and extension(paths[0]) not in FORMATS:
        raise UsageError(f"-o {args.output} must end in one of .{', .'.join(FORMATS)}, or in a slash for a folder")
    if args.format and extension(paths[0])[:3] not in ("", args.format[:3]):
        raise UsageError(f"-o {args.output} and --format {args.format} name different formats")
    jobs = [Job(source, (_fitting(path, _peek(source), args),)) for source, path in zip(sources, paths, strict=True)]
    return run_jobs(_decode_one, jobs, args)


def _peek(source: Source) -> tuple[Header, Metadata] | None:
    """Whatever is wrong with a file is reported when its turn comes."""
    with suppress(OSError, DecodeError):
        if not is_pipe(source):
            with source.path.open("rb") as file:
                return peek(iter(partial(file.read, PEEK), b""))
    return None


def _fitting(path: Path, facts: tuple[Header, Metadata] | None, args: Namespace) -> Path:
    """The output's name, with an extension that fits the stream unless the user chose one."""
    if facts is None or args.format or path == STDIO or path.name == Path(args.output or "").name:
        return path
    return path.with_name(path.name.removesuffix(extension(path)) + plain_format(*facts))


def _decode_one(job: Job, staging: Staging, args: Namespace) -> Result:
    source, live = job.source, is_pipe(job.source)
    decoder = Decoder(args.max_pixels, lazy=not (live and args.stages))
    stages: list[Stage] = []
    waiting: list[Stage] = []
    for stage in _shown_stages(source, decoder, args):
        stages.append(stage)
        waiting += [stage] if args.stages and live else []
        # Whoever watches the folder sees each one as soon as its bytes are in, unless the metadata is the next block.
        while waiting and not (decoder.awaits_metadata and stage.header.metadata_after == 1):
            with Staging(staging.force, staging.guard) as at_once:
                _write_stage(source, waiting.pop(0), at_once, args.stages)
    for stage in waiting:
        _write_stage(source, stage, staging, args.stages)
    if args.stages and not live:
        size = 1 if stages[0].header.depth else thread_count()  # a volume's slabs fill the cores, and its stages memory
        groups = [stages[start : start + size] for start in range(0, len(stages), size)]
        for group in console.progress(groups, len(groups), "step"):
            thread_map(lambda stage: _write_stage(source, stage, staging, args.stages), group)

    known = stages[-1].header, decoder.metadata
    output = _fitting(job.outputs[0], known, args)
    with staging.open(output) as file:
        last, remark = write_stages(file, args.format or extension(output) or plain_format(*known), stages)
    read, facts = _report(decoder, last, args)
    written = f", {len(stages)} stage{'s' * (len(stages) > 1)} in {args.stages}" if args.stages else ""
    if facts["truncated"] and args.quiet:
        console.error(f"{source}: warning: {read}")
    return Result(f"{read} -> {output}{written}{remark and '; '}{remark}", facts)


def _shown_stages(source: Source, decoder: Decoder, args: Namespace) -> Iterator[Stage]:
    """The stages that a series shows, as their bytes arrive, and the last one that is whole and wanted."""
    last, shown = None, None
    with open_input(source) as file:
        for stage in chain.from_iterable(map(decoder.read, iter(partial(file.read1, PIECE), b""))):
            if stage.colors <= (args.colors or stage.colors):
                last = stage
                if is_shown(stage.colors) or stage.colors == stage.header.colors:
                    shown = stage
                    yield stage.slices(args.slices) if args.slices else stage
            if args.colors and stage.colors >= _last_wanted(stage.header, args.colors) and not decoder.awaits_metadata:
                break
    last = last or decoder.close()  # with no stage, that raises
    if last is not shown:
        yield last.slices(args.slices) if args.slices else last


def _last_wanted(header: Header, colors: int | None) -> int:
    return header.last_colors if colors is None or colors >= header.last_colors else min(colors, header.colors)


def _write_stage(source: Source, stage: Stage, staging: Staging, folder: Path) -> None:
    number = str(stage.colors).zfill(max(3, len(str(stage.header.colors))))
    format = plain_format(stage.header, stage.metadata)
    write_pixels(staging.path(source.output(f".{number}.decoded.{format}", folder)), format, stage, level=1)


def _report(decoder: Decoder, last: Stage, args: Namespace) -> tuple[str, dict[str, Any]]:
    """What was read, in words and for --json."""
    header, metadata, total = last.header, last.metadata, last.header.last_colors
    assert decoder.stage is not None
    cut = decoder.stage.colors < _last_wanted(header, args.colors) or decoder.awaits_metadata
    dtype = header.array_type if header.categorical else header.dtype
    blank = np.broadcast_to(np.zeros(1, dtype), (*header.shape, *header.pixel_shape))
    rgb = header.channels >= 3 and not (header.categorical or header.no_alpha)
    axes = "ZYX"[-len(header.shape) :] + "C" * len(header.pixel_shape)
    text = describe(Scan(blank, axes, metadata.spacing, metadata.unit, rgb=rgb, alpha=header.alpha))
    part = f"{last.colors:,} of " if last.colors < total else ""
    text += ", colour profile" * bool(metadata.profile) + ", affine" * bool(metadata.affine)
    text += (
        f", {part}{total:,} {'label' if header.categorical else 'colour'}{'s' * (total > 1)}" + ", exact" * last.exact
    )
    facts = {
        "width": header.width,
        "height": header.height,
        "depth": header.depth or None,
        "channels": (*header.pixel_shape, 1)[0],
        "dtype": blank.dtype.name,
        "categorical": header.categorical,
        "colors": last.colors,
        "total_colors": total,
        "bytes": last.nbytes,
        "exact": last.exact,
        "truncated": cut,
        "profile": bool(metadata.profile),
        "spacing": metadata.spacing,
        "unit": metadata.unit,
        "affine": metadata.affine,
    }
    return text + " (the stream is cut short)" * cut, facts


def _inspect_one(job: Job, _staging: Staging, args: Namespace) -> Result:
    decoder = Decoder(args.max_pixels)
    stages = list(_shown_stages(job.source, decoder, args))
    text, facts = _report(decoder, stages[-1], args)
    rows = [{"colors": stage.colors, "bytes": stage.nbytes} for stage in stages]
    return Result(f"{stages[-1].nbytes:,} bytes checked", facts | {"description": text, "stages": rows})


def _listing(source: Source, facts: dict[str, Any]) -> str:
    rows = (f"{stage['colors']:>9} {stage['bytes']:>11}" for stage in facts["stages"])
    return "\n".join([f"{str(source)!r}: {facts['description']}", f"{'colours':>9} {'bytes':>11}", *rows])
