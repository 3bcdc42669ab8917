"""What the `viewer` command does with its input."""

import webbrowser
from argparse import Namespace

from codec.cli.pipes import binary_outputs, check_input, is_pipe, open_input
from codec.web.viewer.page import write_page
from imgclust.cli import console
from imgclust.cli.batch import Job, Result, run_jobs
from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, find_images
from imgclust.cli.staging import Staging

SUFFIX = ".viewer.html"
PHOTO_COLORS = 256


def view(args: Namespace) -> int:
    source = Source.of(args.input)
    if source.path.is_dir():  # a Zarr store, or a folder with one image
        source, *others = find_images([args.input], args)
        if others:
            raise UsageError(f"{args.input} holds {1 + len(others)} images; name one")
    check_input([source])
    if not _is_stream(source):
        if args.original:
            raise UsageError(f"--original goes with a stream, and {args.input} is not one")
    elif _has_options(args):
        raise UsageError(f"{args.input} is already a stream, so the options for encoding do not apply")

    # Without -o the page is not listed as an output, so that one left by the same command is simply opened again.
    outputs = tuple(binary_outputs([source], SUFFIX, args)) if args.output else ()
    status = run_jobs(_write_one, [Job(source, outputs)], args, also_read=filter(None, [args.original]))
    if not status and not outputs and not webbrowser.open(source.output(SUFFIX).resolve().as_uri()):
        console.say(f"viewer: found no browser; open {source.output(SUFFIX)} in one")
    return status


def _has_options(args: Namespace) -> bool:
    return any((args.colors, args.psnr, args.max_bytes, args.lossless, args.categorical, args.simplify is not None))


def _is_stream(source: Source) -> bool:
    if is_pipe(source) or source.path.suffix.lower() == ".turt":
        return True
    if not source.path.is_file():
        return False
    with source.path.open("rb") as file:
        return file.read(4) == b"TURT"


def _write_one(job: Job, staging: Staging, args: Namespace) -> Result:
    source, output = job.source, job.outputs[0] if job.outputs else job.source.output(SUFFIX)
    if _is_stream(source):
        with open_input(source) as file:
            data = file.read()
        original = Source.of(args.original).read(args).pixels if args.original else None
        read = quality = ""
    else:
        from codec.cli.encode_jobs import describe_quality, encode_source

        original, read, made = encode_source(source, args)
        header = made.header
        photo = header.finish_colors and header.channels >= 3 and header.peak == 255 and not header.depth
        if photo and not _has_options(args):  # its exact stream has only a few stages to explore
            original, read, made = encode_source(source, Namespace(**vars(args) | {"colors": PHOTO_COLORS}))
        data, read, quality = made.data, f"{read}, ", describe_quality(made, args)
        original = None if made.exact else original

    name = source.name if is_pipe(source) else source.path.name
    with staging.open(output) as page:
        last, cut, holds = write_page(page, name, data, original, args.max_pixels)

    noun = "label" if last.header.categorical else "colour"
    quality = quality or f"{last.colors:,} {noun}{'s' * (last.colors > 1)}" + ", exact" * last.exact
    quality += " (the stream is cut short)" * cut
    facts = {"bytes": last.nbytes, "colors": last.colors, "exact": last.exact, "truncated": cut}
    line = f"{read}{last.nbytes:,} bytes, {quality} -> {output}" + ", which also holds the original" * holds
    return Result(line, facts)
