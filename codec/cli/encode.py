"""The `encode` command's options."""

import argparse
from collections.abc import Sequence

from imgclust.cli.command import UsageError, make_parser, positive_float, positive_int, run

DESCRIPTION = """Store pictures, volumes and label maps as .turt streams, which split one colour at a time.

Any first part of a stream decodes. A stream ends exact, unless --colors, --psnr or --max-bytes stops it sooner."""
EXAMPLES = """
    encode picture.png                      writes picture.turt
    encode photo.jpg --psnr 35 -o small.turt
    encode ct_series/                       a DICOM series, as one volume
    encode organs.nii.gz --categorical      a label map
    encode scans/ -o out/ --skip-existing   a folder; run it again to resume
    encode picture.png -o - | decode - -o copy.png
"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("encode", DESCRIPTION, EXAMPLES, batch=True, images=True)
    parser.usage = "encode [options] INPUT..."
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="images, folders of them, or - for standard input")
    add("-o", "--output", metavar="FILE|DIR|-", help="where to write (default: NAME.turt beside each input)")
    add_quality_options(parser)
    add("--strip", action="store_true", help="leave out the colour profile, pixel size, affine and channel names")
    return run(parser, _body, argv)


def add_quality_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--colors", type=positive_int, metavar="K", help="stop at K colours")
    add("--psnr", type=positive_float, metavar="DB", help="stop once the decoded picture reaches this PSNR")
    add("--max-bytes", type=positive_int, metavar="N", help="stop before the stream passes N bytes")
    add("--lossless", action="store_true", help="under a cap, smooth nothing, as on the way to exact")
    add(
        "--categorical",
        action=argparse.BooleanOptionalAction,
        help="the values are labels (default: for *.labels.* and *.classes.*, and flat maps of over 16 bits)",
    )
    add("--simplify", type=float, metavar="S", help="smooth boundaries to save bytes: 0 to 10, where 1 is automatic")


def check_quality_options(args: argparse.Namespace) -> None:
    if args.simplify is not None and not 0 <= args.simplify <= 10:
        raise UsageError("--simplify must be from 0 to 10")
    if args.lossless and (args.psnr or args.simplify):
        raise UsageError("--lossless cannot be combined with --psnr or --simplify")
    if args.categorical and (args.colors or args.psnr or args.max_bytes or args.simplify):
        raise UsageError("a --categorical stream is exact, so it takes no limit and no --simplify")


def _body(args: argparse.Namespace) -> int:
    check_quality_options(args)
    from codec.cli.encode_jobs import encode_all

    return encode_all(args)
