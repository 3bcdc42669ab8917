"""The `viewer` command's options."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from codec.cli.encode import add_quality_options, check_quality_options
from imgclust.cli.command import make_parser, run

DESCRIPTION = """Explore a .turt stream stage by stage, in one self-contained web page.

An image is encoded first, as by `encode`, and the page then also holds the original to compare with."""
EXAMPLES = """
    viewer picture.turt                     writes picture.viewer.html and opens it
    viewer photo.jpg --colors 64
    viewer photo.turt --original photo.jpg
    viewer picture.turt -o page.html        writes it, and opens nothing
"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("viewer", DESCRIPTION, EXAMPLES, images=True)
    parser.usage = "viewer [options] INPUT"
    parser.set_defaults(strip=False)
    add = parser.add_argument
    add("input", metavar="INPUT", help="a stream or an image, or - for a stream on standard input")
    add("-o", "--output", metavar="PAGE.html", help="write the page here, or to a folder or -, and do not open it")
    add("--original", type=Path, metavar="IMAGE", help="the image that the stream was made from, to compare with")
    add_quality_options(parser)
    return run(parser, _body, argv)


def _body(args: argparse.Namespace) -> int:
    check_quality_options(args)
    from codec.cli.viewer_job import view

    return view(args)
