"""What the `decode` command does with each input."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from codec.cli.pipes import binary_outputs, check_input, is_pipe, open_input
from codec.decoding.decoder import Decoder
from codec.decoding.stage import Stage
from codec.export import FORMATS
from codec.export.screen import is_shown
from codec.format import container
from codec.format.container import DecodeError, Header, IncompleteError, Metadata
from imgclust._threads import thread_count, thread_map
from imgclust.cli import console
from imgclust.cli.batch import Job, Result, exit_status, outcomes_of, run_jobs
from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, describe, find_files
from imgclust.cli.staging import STDIO, Staging
from imgclust.io import write_image
from imgclust.scan import Scan

PIECE = 1 << 16  # bytes fed at a time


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
    if paths[0].suffix and _extension(paths[0]) not in FORMATS:
        raise UsageError(f"-o {args.output} must end in one of .{', .'.join(FORMATS)}, or in a slash for a folder")
    if args.format and _extension(paths[0])[:3] not in ("", args.format[:3]):
        raise UsageError(f"-o {args.output} and --format {args.format} name different formats")
    jobs = [Job(source, (_fitting(path, _peek(source), args),)) for source, path in zip(sources, paths, strict=True)]
    return run_jobs(_decode_one, jobs, args)


def _extension(path: Path) -> str:
    return path.suffix[1:].lower()


def _peek(source: Source) -> Header | None:
    """A file's header. Whatever is wrong with it is reported when its turn comes."""
    with suppress(OSError, DecodeError, IncompleteError):
        if not is_pipe(source):
            with source.path.open("rb") as file:
                return container.read_header(container.Reader(file.read(container.MAX_HEADER)))[0]
    return None


def _plain_format(header: Header) -> str:
    return "tif" if header.dtype == np.int16 else "png"


def _fitting(path: Path, header: Header | None, args: Namespace) -> Path:
    """The output's name, with an extension that fits the picture unless the user chose one."""
    if header is None or args.format or path == STDIO or path.name == Path(args.output or "").name:
        return path
    return path.with_suffix(f".{_plain_format(header)}")


def _decode_one(job: Job, staging: Staging, args: Namespace) -> Result:
    source, decoder = job.source, Decoder(args.max_pixels or container.MAX_PIXELS)
    live = is_pipe(source)
    stages = []
    for stage in _shown_stages(source, decoder, args.colors):
        stages.append(stage)
        if args.stages and live:  # whoever watches the folder sees each one as soon as its bytes are in
            with Staging(staging.force, staging.guard) as at_once:
                _write_stage(source, stage, decoder, at_once, args.stages)
    if args.stages and not live:
        size = thread_count()
        groups = [stages[start : start + size] for start in range(0, len(stages), size)]
        for group in console.progress(groups, len(groups), "step"):
            thread_map(lambda stage: _write_stage(source, stage, decoder, staging, args.stages), group)

    assert decoder.header is not None
    output = _fitting(job.outputs[0], decoder.header, args)
    format = args.format or _extension(output) or _plain_format(decoder.header)
    with staging.open(output) as file:
        last, remark = _write(file, format, stages, decoder)
    read, facts = _report(decoder, last, args.colors)
    written = f", {len(stages)} stage{'s' * (len(stages) > 1)} in {args.stages}" if args.stages else ""
    return Result(f"{read} -> {output}{written}{remark and '; '}{remark}", facts)


def _shown_stages(source: Source, decoder: Decoder, colors: int | None) -> Iterator[Stage]:
    """The stages that a series shows, as their bytes arrive. The last is the one with `colors`, or the last whole."""
    last = None
    with open_input(source) as file:
        for stage in chain.from_iterable(map(decoder.read, iter(partial(file.read1, PIECE), b""))):
            if colors is None or stage.colors <= colors:
                last = stage
                if is_shown(stage.colors):
                    yield stage
            if colors and stage.colors >= max(colors, 2):  # metadata follows stage 1
                break
    last = last or decoder.close()  # with no stage, that raises
    if not is_shown(last.colors):
        yield last


def _write_stage(source: Source, stage: Stage, decoder: Decoder, staging: Staging, folder: Path) -> None:
    assert decoder.header is not None
    number = str(stage.colors).zfill(max(3, len(str(decoder.header.colors))))
    path = source.output(f".{number}.decoded.{_plain_format(decoder.header)}", folder)
    write_image(staging.path(path), _scan(stage.image, decoder.metadata), level=1)


def _write(file: BinaryIO, format: str, stages: list[Stage], decoder: Decoder) -> tuple[Stage, str]:
    """Write the output. Returns the last stage that it holds, and what it could not keep, if anything."""
    last, metadata = stages[-1], decoder.metadata
    remark = "shown in 8 bits" if last.palette.dtype != np.uint8 else ""
    if format == "svg":
        from codec.export.svg import write_svg

        write_svg(file, last, metadata.inverted)
    elif format == "apng":
        from codec.export.animation import write_apng

        write_apng(file, stages, metadata)
    elif format == "gif":
        from codec.export.animation import write_gif

        if (held := write_gif(file, stages, metadata)) is not last:
            return held, "a GIF holds 256 colours, and .apng goes on to the last stage"
    else:
        write_image(file, _scan(last.image, metadata), "png" if format == "png" else "tiff")
        remark = "low values are meant to show bright, which only .tif records" * (
            metadata.inverted and format == "png"
        )
    return last, remark


def _scan(pixels: np.ndarray, metadata: Metadata) -> Scan:
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    return Scan(pixels, "YXC"[: pixels.ndim], rgb=channels >= 3, alpha=channels in (2, 4), **metadata._asdict())


def _report(decoder: Decoder, last: Stage, colors: int | None) -> tuple[str, dict[str, Any]]:
    """What was read, in words and for --json."""
    header, metadata = decoder.header, decoder.metadata
    assert header is not None
    cut = not decoder.finished and (colors is None or last.colors < colors)
    blank = np.broadcast_to(header.dtype.type(0), (header.height, header.width, header.channels))
    text = describe(_scan(blank, metadata)) + ", colour profile" * bool(metadata.profile)
    part = f"{last.colors:,} of " if last.colors < header.colors else ""
    text += f", {part}{header.colors:,} colour{'s' * (header.colors > 1)}" + ", exact" * last.exact
    facts = {name: getattr(header, name) for name in ("width", "height", "channels")} | {
        "dtype": header.dtype.name,
        "colors": last.colors,
        "total_colors": header.colors,
        "bytes": last.nbytes,
        "exact": last.exact,
        "truncated": cut,
        "profile": bool(metadata.profile),
        "spacing": metadata.spacing,
        "unit": metadata.unit,
    }
    return text + " (the stream is cut short)" * cut, facts


def _inspect_one(job: Job, _staging: Staging, args: Namespace) -> Result:
    decoder = Decoder(args.max_pixels or container.MAX_PIXELS)
    stages = list(_shown_stages(job.source, decoder, args.colors))
    text, facts = _report(decoder, stages[-1], args.colors)
    rows = [{"colors": stage.colors, "bytes": stage.nbytes} for stage in stages]
    return Result(f"{stages[-1].nbytes:,} bytes checked", facts | {"description": text, "stages": rows})


def _listing(source: Source, facts: dict[str, Any]) -> str:
    rows = (f"{stage['colors']:>9} {stage['bytes']:>11}" for stage in facts["stages"])
    return "\n".join([f"{str(source)!r}: {facts['description']}", f"{'colours':>9} {'bytes':>11}", *rows])
