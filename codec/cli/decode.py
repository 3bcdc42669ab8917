"""The `decode` command's options."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from codec.export import FORMATS
from imgclust.cli.command import UsageError, make_parser, positive_int, run

DESCRIPTION = """Turn .turt streams, or any first part of one, back into pictures and volumes.

The extension of -o chooses the format: .png, .tif or .nii.gz at full depth, .svg for polygons, .gif or .apng for
an animation of the stages, or .turt for a complete stream that ends sooner. By default a picture becomes PNG, or
TIFF where PNG cannot hold it, and a volume NIfTI if it has an affine, and else TIFF."""
EXAMPLES = """
    decode picture.turt                     writes picture.decoded.png
    decode picture.turt --colors 8 -o poster.svg
    decode picture.turt --colors 16 -o cut.turt
    decode picture.turt -o refinement.gif
    decode ct.turt --slices 40:44
    decode picture.turt --info
    decode streams/ -o out/ --format tif    a folder
    cat picture.turt | decode - --stages out -o last.png
"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("decode", DESCRIPTION, EXAMPLES, batch=True)
    parser.usage = "decode [options] INPUT..."
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="streams, folders of them, or - for standard input")
    add("-o", "--output", metavar="FILE|DIR|-", help="where to write (default: NAME.decoded.png beside each input)")
    add("--format", type=str.lower, choices=FORMATS, help="the format, where no extension gives it")
    add("--colors", type=positive_int, metavar="K", help="stop at the last stage with at most K colours")
    add("--slices", type=_slices, metavar="A:B", help="of a volume, only slices A to B - 1, counted from 0; or just A")
    add("--stages", type=Path, metavar="DIR", help="also write each stage to 64 colours, then ever fewer, and the last")
    add("--info", action="store_true", help="check the stream and list its stages; write no picture")
    add(
        "--max-pixels",
        type=positive_int,
        metavar="N",
        help="refuse a larger picture (default: 256,000,000; 500,000,000 for a volume)",
    )
    return run(parser, _body, argv)


def _slices(text: str) -> slice:
    if not re.fullmatch(r"\d+|\d*:\d*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a slice such as 40, or a range such as 40:44")
    start, colon, stop = text.partition(":")
    return slice(int(start or 0), (int(stop) if stop else None) if colon else int(start) + 1)


def _body(args: argparse.Namespace) -> int:
    if args.info and (args.output or args.stages or args.format):
        raise UsageError("--info writes no picture, so it cannot be combined with -o, --format or --stages")
    if args.slices and (args.format == "turt" or (args.output or "").lower().endswith(".turt")):
        raise UsageError("a .turt stream keeps all its slices, so it cannot be combined with --slices")
    from codec.cli.decode_jobs import decode_all

    return decode_all(args)
