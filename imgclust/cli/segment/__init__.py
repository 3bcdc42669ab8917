"""The `segment` command's options."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imgclust.cli.command import UsageError, make_parser, positive_float, positive_int, run
from imgclust.regions.sizes import Size

DESCRIPTION = """Split scans into regions, with nothing to tune.

Reads PNG, JPEG, TIFF, DICOM, NIfTI, Zarr, WebP, BMP and GIF. For each input NAME it writes
NAME.labels.EXT, NAME.classes.EXT, NAME.overlay.png and NAME.regions.csv.
A batch also gets regions.csv and images.csv."""
EXAMPLES = """
    segment scan.png                          outputs go beside the input
    segment plate/ -o out --skip-existing     a folder; run it again to resume
    segment ct/ -o out                        a folder of DICOM slices is one volume
    segment stack.tif --axes ZYX --spacing 2,0.5,0.5um
    segment cells.tif --detail 2 --geojson    fainter borders, and outlines for QuPath
    segment plate/ --channel-files _D,_F --channel _D --min-size 20um2 --drop-border
    segment ct/ --report --dicom-seg          a page to explore, and a mask for DICOM viewers
    segment a.png --labels edited.png -o out  measure labels from elsewhere
    segment a.png --seeds a.seeds.png         correct the result with strokes
    segment plate/ --marks A01.marks.png --save-model cells.npz    teach a batch from one image
    segment slide.ome.zarr                    larger than memory, tile by tile
"""
_STEPS = re.compile(r"([-+.,\d]+(?:e[-+]?[.,\d]+)*)(nm|um|mm|cm|m)?")


class _Spacing(argparse.Action):
    """Takes 2,0.5,0.5 or 2 0.5 0.5, and gives back any inputs that follow."""

    def __call__(self, parser: Any, args: argparse.Namespace, values: Any, option: str | None = None) -> None:
        args.spacing = []
        while values and (match := _STEPS.fullmatch(values[0])):
            try:
                args.spacing += map(positive_float, match[1].strip(",").split(","))
            except argparse.ArgumentTypeError as error:
                parser.error(f"argument --spacing: {error}")
            args.unit = match[2] or args.unit
            del values[0]
        if not 1 <= len(args.spacing) <= 3:
            parser.error("argument --spacing: expected 1 to 3 numbers, such as 2,0.5,0.5 or 0.65um")
        args.inputs = [*(args.inputs or []), *values]


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("segment", DESCRIPTION, EXAMPLES, batch=True, images=True)
    parser.usage = "segment [options] INPUT..."
    parser.set_defaults(unit=None)
    add = parser.add_argument
    add("inputs", nargs="*", action="extend", metavar="INPUT", help="images, or folders of them")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write (default: beside each input)")
    add(
        "--spacing",
        nargs="+",
        action=_Spacing,
        metavar="STEP",
        help="pixel size as S, Y,X or Z,Y,X; in the file's unit, or end with nm, um, mm, cm or m",
    )
    add("--channel-files", type=_names, metavar="A,B", help="join files whose names differ only by these marks")
    _add_region_options(parser.add_argument_group("finding regions"))
    _add_stroke_options(parser.add_argument_group("strokes: a map of numbers, or a copy painted in flat colours"))

    add = parser.add_argument_group("filters; a SIZE counts pixels, or has a unit, as in 20um2 or 5mL").add_argument
    add("--min-size", type=_size, metavar="SIZE", help="drop smaller regions")
    add("--max-size", type=_size, metavar="SIZE", help="drop larger regions")
    add("--drop-border", action="store_true", help="drop regions that touch a side of the image")
    add("--fill-holes", action="store_true", help="give each region the background that it encloses")

    add = parser.add_argument_group("more outputs").add_argument
    add("--report", action="store_true", help="NAME.report.html: the scan, its regions and their table, offline")
    add("--geojson", action="store_true", help="NAME.regions.geojson: the outlines, for QuPath")
    add("--dicom-seg", action="store_true", help="NAME.seg.dcm, for DICOM viewers; it names the patient")
    add("--binary", action="store_true", help="NAME.binary.png: 1 bit, the regions black on white")
    return run(parser, _body, argv)


def _add_region_options(group: Any) -> None:
    add, steer = group.add_argument, group.add_mutually_exclusive_group().add_argument
    steer("--detail", type=positive_float, default=1.0, metavar="X", help="above 1 for more regions, below for fewer")
    steer("--regions", type=positive_int, metavar="N", help="merge until N regions are left, the background included")
    steer("--raw", action="store_true", help="plain VERI on the (colour, x, y) points, with no merging")
    steer("--labels", type=Path, metavar="FILE|DIR", help="do not segment: measure and draw these labels")
    add("--channel", type=_names, action="extend", metavar="C", help="use only these channels, by index or name")
    add("--mask", type=Path, metavar="FILE", help="segment only where this image is not 0")
    classes = group.add_mutually_exclusive_group().add_argument
    classes("--classes", type=positive_int, metavar="K", help="group the regions into K classes (default: found)")
    classes("--classes-from", type=Path, metavar="TABLE", help="take classes, and colours, from cluster-points' table")


def _add_stroke_options(group: Any) -> None:
    add, source = group.add_argument, group.add_mutually_exclusive_group().add_argument
    source("--seeds", type=Path, metavar="FILE|DIR", help="grow each value or colour into one region")
    source(
        "--marks",
        type=Path,
        action="append",
        metavar="FILE|DIR",
        help="learn classes from these, for all inputs: 1 is the background, and 2, 3, ... are objects",
    )
    source("--model", type=Path, metavar="FILE", help="find the classes of a saved model")
    add("--save-model", type=Path, metavar="FILE", help="keep what --marks taught; it holds the marked images' pixels")
    add("--background", type=_colour, metavar="COLOUR", help="of painted marks (default: the one that covers most)")


def _colour(text: str) -> tuple[int, ...]:
    from PIL import ImageColor

    try:
        return ImageColor.getrgb(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a colour, such as blue or #0000ff") from None


def _check_strokes(args: argparse.Namespace) -> None:
    def given(*names: str) -> str | None:
        return next((f"--{name}" for name in names if getattr(args, name.replace("-", "_"))), None)

    if (needy := given("save-model", "background")) and not args.marks:
        raise UsageError(f"{needy} needs --marks")
    if (strokes := given("seeds", "marks", "model")) and (other := given("raw", "labels")):
        raise UsageError(f"{strokes} steers the merging of regions, and with {other} there is none")
    if (model := given("marks", "model")) and (other := given("regions", "classes", "classes-from")):
        raise UsageError(f"with {model} the marks decide the classes and where regions end, so {other} cannot")


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) < len(names):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of different names, such as _D,_F")
    return names


def _size(text: str) -> Size:
    try:
        return Size.of(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _body(args: argparse.Namespace) -> int:
    if not args.inputs:
        raise UsageError("the following arguments are required: INPUT")
    if not 1 / 64 <= args.detail <= 64:
        raise UsageError("--detail must be from 1/64 to 64")
    if "-" in (*args.inputs, str(args.output), str(args.save_model)):
        raise UsageError("segment reads and writes files, not standard input or output")
    if args.labels and args.mask:
        raise UsageError("--mask limits what is segmented, and with --labels nothing is")
    _check_strokes(args)
    least, most = args.min_size, args.max_size
    if least and most and least.ndim == most.ndim and least.amount > most.amount:
        raise UsageError("--min-size is above --max-size, so no region could stay")
    from imgclust.cli.segment.plan import segment_all

    return segment_all(args)
