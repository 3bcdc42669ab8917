"""The `decode` command's options."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from codec.export import FORMATS
from imgclust.cli.command import UsageError, make_parser, positive_int, run

DESCRIPTION = """Turn .turt streams, or any first part of one, back into pictures.

The extension of -o chooses the format: .png or .tif at full depth, .svg for polygons,
or .gif or .apng for an animation of the stages. Signed scans need TIFF, and get it by default."""
EXAMPLES = """
    decode picture.turt                     writes picture.decoded.png
    decode picture.turt --colors 8 -o poster.svg
    decode picture.turt -o refinement.gif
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
    add("--colors", type=positive_int, metavar="K", help="stop at the stage with K colours")
    add("--stages", type=Path, metavar="DIR", help="also write each stage to 64 colours, then ever fewer, and the last")
    add("--info", action="store_true", help="check the stream and list its stages; write no picture")
    add("--max-pixels", type=positive_int, metavar="N", help="refuse a larger picture (default: 256,000,000)")
    return run(parser, _body, argv)


def _body(args: argparse.Namespace) -> int:
    if args.info and (args.output or args.stages or args.format):
        raise UsageError("--info writes no picture, so it cannot be combined with -o, --format or --stages")
    from codec.cli.decode_jobs import decode_all

    return decode_all(args)
