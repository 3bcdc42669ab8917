"""The model for a run of the command: loaded, or learned from the inputs that have marks."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from imgclust.channels import select_channels
from imgclust.cli import console
from imgclust.cli.command import UsageError, announce_compiling
from imgclust.cli.inputs import Source, kind_of
from imgclust.cli.segment.fields import read_field
from imgclust.cli.segment.maps import MARK_ENDINGS, MissingMap, find_map
from imgclust.cli.segment.paint import Colour, in_order, name_of, nearest
from imgclust.cli.segment.strokes import Strokes, read_strokes
from imgclust.cli.staging import Guard, Staging, identity
from imgclust.io.formats import stem
from imgclust.scan import Scan, as_scan
from imgclust.segmentation.teaching.features import describe
from imgclust.segmentation.teaching.model import Model, load_model
from imgclust.segmentation.teaching.storage import write_lessons
from imgclust.segmentation.teaching.teacher import gather_lessons

Marked = list[tuple[Source, Path]]


def find_marks(sources: list[Source], places: list[Path]) -> tuple[list[Source], Marked]:
    """The sources that are not themselves marks, and those that have marks with the file of each."""
    marked: Marked = []
    for place in places:
        if place.is_dir() and not kind_of(place):
            found = _in_folder(sources, place)
        else:
            others = [each for each in sources if identity(each.path) not in map(identity, places)] or sources
            names = [each for each in others if stem(place) in (each.name + end for end in MARK_ENDINGS)]
            found = [(each, place) for each in (others if len(others) == 1 else names)]
            if len(found) != 1:
                raise UsageError(f"cannot tell which input {place} marks; for NAME.tif, call it NAME.marks.png")
        marked += found
    taken = {identity(path) for _, path in marked}
    return [each for each in sources if identity(each.path) not in taken] or sources, marked


def _in_folder(sources: list[Source], folder: Path) -> Marked:
    found = []
    for source in sources:
        with suppress(MissingMap):
            found.append((source, find_map(folder, source, MARK_ENDINGS)))
    if not found:
        raise ValueError(f"{folder} has no marks for these inputs; for NAME.tif, call them NAME.marks.png")
    return found


def model_for(marked: Marked, args: Namespace, guard: Guard) -> Model:
    announce_compiling()
    if args.model:
        return load_model(args.model)
    scans, strokes = zip(*(_read(source, path, args) for source, path in marked), strict=True)
    try:
        model, key = _learn(list(scans), list(strokes), args.background)
    except ValueError as error:
        raise ValueError(f"{', '.join(str(path) for _, path in marked[:3])}: {error}") from None
    console.say(f"learned classes {key} from {len(marked)} image{'s' * (len(marked) > 1)}")
    if args.save_model:
        with Staging(args.force, guard) as staging, staging.open(args.save_model) as file:
            write_lessons(file, model.lessons)
        console.say(f"model, with the marked images' pixels in it -> {args.save_model}")
    return model


def _read(source: Source, path: Path, args: Namespace) -> tuple[Scan, Strokes]:
    try:
        if source.problem:
            raise ValueError(source.problem)
        scan = as_scan(read_field(source, args, lazy=True), spacing=args.spacing)
        scan = replace(scan, unit=args.unit or scan.unit)
        return select_channels(scan, args.channel), read_strokes(path, scan, args.max_pixels)
    except ValueError as error:
        raise ValueError(console.explain(error, source)) from None


def _learn(scans: list[Scan], strokes: list[Strokes], background: Colour | None) -> tuple[Model, str]:
    """The model, and a key to its classes."""
    colours = in_order(colour for each in strokes for colour in each.colours)
    if not colours:
        if background:
            raise ValueError("--background names a colour, and these marks are numbers; 1 is their background")
        model = Model(gather_lessons(scans, [each.values for each in strokes]))
        return model, ", ".join(map(str, model.classes))
    if any(not each.colours and each.values.any() for each in strokes):
        raise ValueError("some marks are painted and some are numbers, so their classes cannot be matched")
    if len(colours) == 1:
        raise ValueError(f"only {name_of(colours[0])} is painted; paint the background too, in another colour")

    def taught(first: int) -> Model:
        tables = [np.array([0, *(nearest(own, colours) + first for own in each.colours)], np.uint8) for each in strokes]
        marks = [table[np.asarray(each.values, np.uint8)] for table, each in zip(tables, strokes, strict=True)]
        return Model(gather_lessons(scans, marks))

    colours.insert(0, colours.pop(nearest(background, colours) if background else _widest(taught(first=2))))
    key = [f"{number} {name_of(colour)}" for number, colour in enumerate(colours, 1)]
    return taught(first=1), ", ".join([f"{key[0]} as the background", *key[1:]])


def _widest(model: Model) -> int:
    """The place of the class that covers most of the marked images."""
    tones = model.rule.setting.tones
    areas = [model.rule.chances(describe(sheet.values, tones)).sum((1, 2)) for sheet in model.lessons.sheets]
    return int(np.sum(areas, 0).argmax())
