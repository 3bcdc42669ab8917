"""What the `encode` command does with each input."""

import math
import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from codec.cli.pipes import binary_outputs, check_input
from codec.encoding.encoder import Report, encode_with_report
from codec.encoding.samples import storable
from codec.encoding.settings import Options
from imgclust.cli.batch import Job, Result, run_jobs
from imgclust.cli.command import UsageError
from imgclust.cli.inputs import Source, describe, find_images
from imgclust.cli.staging import Staging
from imgclust.io.formats import SUFFIXES

OUR_LABELS = re.compile(r"\.(labels|classes)$", re.IGNORECASE)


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
    facts: dict[str, Any] = {"bytes": len(made.data), "colors": made.colors, "exact": made.exact}
    facts |= {"psnr": made.psnr if math.isfinite(made.psnr) else None, "categorical": made.header.categorical}
    return Result(f"{read} -> {job.outputs[0]}, {len(made.data):,} bytes, {describe_quality(made, args)}", facts)


def encode_source(source: Source, args: Namespace) -> tuple[np.ndarray, str, Report]:
    """Read and encode an image as the options ask. Returns its pixels as stored, what was read, and the stream."""
    options, categorical = Options(*(getattr(args, name) for name in Options._fields)), args.categorical
    if categorical is None and OUR_LABELS.search(source.name) and not (options.limited or options.simplify):
        categorical = True
    scan = replace(source.read(args, indices=bool(categorical)), padding=None)  # padding is stored like any other value
    made = encode_with_report(scan, options, args.strip, categorical=categorical)
    if made.header.categorical or made.header.array_type is None:
        return scan.pixels, describe(scan), made
    return storable(scan.pixels, made.header.dtype), f"{describe(scan)}, stored as {made.header.dtype}", made


def describe_quality(made: Report, args: Namespace) -> str:
    colors = f"{made.colors:,} {'label' if made.header.categorical else 'colour'}{'s' * (made.colors > 1)}"
    if made.exact:
        return f"{colors}, exact"
    text = (
        f"posterised to {colors}, PSNR {made.psnr:.2f} dB" if math.isfinite(made.psnr) else f"{colors}, exact as seen"
    )
    text += f", in blocks of {made.header.cell} pixels" * (made.header.cell > 1)
    text += ", turned to sRGB as the profile did not fit" * made.srgb
    if args.lossless or (args.psnr and made.psnr < args.psnr):
        cap = "--max-bytes" if args.max_bytes and made.colors != args.colors else "--colors"
        return f"{text}; {cap} stopped it short of {'exact' if args.lossless else f'{args.psnr:g} dB'}"
    return text
