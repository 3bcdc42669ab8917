"""What the `encode` command does with each input."""

import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from codec.cli.pipes import binary_outputs, check_input, is_pipe, open_input
from codec.encoding.encoder import Encoded, encode_with_report
from codec.encoding.samples import storable
from imgclust.cli.batch import Job, Result, run_jobs
from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, describe, find_images
from imgclust.cli.staging import Staging
from imgclust.io.formats import SUFFIXES
from imgclust.scan import Scan


def encode_all(args: Namespace) -> int:
    if args.output and args.output.lower().endswith(SUFFIXES):
        raise UsageError(f"-o {args.output} is named like an image, but encode writes .turt streams")
    sources = find_images(args.inputs, args)
    check_input(sources)
    paths = binary_outputs(sources, ".turt", args)
    return run_jobs(_encode_one, [Job(source, (path,)) for source, path in zip(sources, paths, strict=True)], args)


def _encode_one(job: Job, staging: Staging, args: Namespace) -> Result:
    _, read, made = encode_source(job.source, args)
    with staging.open(job.outputs[0]) as file:
        file.write(made.data)
    facts = {"bytes": len(made.data), "colors": made.colors, "exact": made.exact}
    summary = f"{read} -> {job.outputs[0]}, {len(made.data):,} bytes, {describe_quality(made, args)}"
    return Result(summary, facts | {"psnr": None if made.exact else made.psnr})


def encode_source(source: Source, args: Namespace) -> tuple[np.ndarray, str, Encoded]:
    """Read and encode an image as the options ask. Returns its pixels as stored, what was read, and the stream."""
    scan = replace(_read(source, args), padding=None)  # padding is stored like any other value
    if "Z" in scan.axes:
        raise ValueError(f"it is a volume of {len(scan.pixels)} slices, and a stream holds one 2-D picture")
    stored = replace(scan, pixels=storable(scan.pixels))
    made = encode_with_report(stored, args.colors, args.psnr, args.max_bytes, args.lossless, args.simplify, args.strip)
    channels = scan.samples.shape[-1]
    if channels in (2, 4) and not (scan.alpha or made.exact):
        raise ValueError(f"the last of its {channels} channels would be posterised as opacity; use --lossless")
    read = describe(scan) + (f", stored as {stored.pixels.dtype}" if stored.pixels.dtype != scan.pixels.dtype else "")
    return stored.pixels, read, made


def _read(source: Source, args: Namespace) -> Scan:
    if not is_pipe(source):
        return source.read(args)
    with TemporaryDirectory() as folder:  # the readers seek, which a pipe cannot
        path = Path(folder, source.name)
        with open_input(source) as pipe, path.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        try:
            return Source.of(path).read(args)
        except ValueError as error:
            raise ValueError(str(error).removeprefix(f"{path}: ")) from error


def describe_quality(made: Encoded, args: Namespace) -> str:
    colors = f"{made.colors:,} colour{'s' * (made.colors > 1)}"
    if made.exact:
        return f"{colors}, exact"
    text = f"posterised to {colors}, PSNR {made.psnr:.2f} dB"
    if args.lossless or (args.psnr and made.psnr < args.psnr):
        cap = "--colors" if made.colors == args.colors else "--max-bytes"
        return f"{text}; {cap} stopped it short of {'exact' if args.lossless else f'{args.psnr:g} dB'}"
    return text if args.colors or args.psnr or args.max_bytes else f"{text} (--lossless keeps every colour)"
