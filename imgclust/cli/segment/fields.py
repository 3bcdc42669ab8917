"""Images that are saved as one file for each channel."""

import re
from argparse import Namespace
from pathlib import Path

from imgclust.channels import join_channels
from imgclust.cli import console
from imgclust.cli.inputs import Source
from imgclust.scan import Scan


def group_fields(sources: list[Source], marks: list[str]) -> list[Source]:
    """One source for each field, named without its mark. Its `slices` are its files, in the order of the marks."""
    fields: dict[tuple[Path, str, str], Source] = {}
    others, unmarked = [], []
    for source in sources:
        if source.problem or source.slices:
            others.append(source._replace(problem=source.problem or "--channel-files joins files, not DICOM series"))
        elif parts := _around_mark(source.name, marks):
            extension = source.path.name.removeprefix(source.name)
            key = source.path.parent, parts[0], parts[1] + extension
            if key not in fields:
                files = tuple(key[0] / (key[1] + mark + key[2]) for mark in marks)
                missing = ", ".join(str(path) for path in files if not path.exists())
                problem = f"its field lacks the channel file {missing}" if missing else None
                name = "".join(parts).rstrip("_- ") or source.path.absolute().parent.name
                fields[key] = Source(source.path, name, (), problem) if missing else Source(files[0], name, files)
        else:
            unmarked.append(source)
    if unmarked and not fields:
        raise ValueError(f"no input has any of {', '.join(marks)} in its name")
    if unmarked:
        more = f" and {len(unmarked) - 1} more" * (len(unmarked) > 1)
        console.say(f"left out, with none of {', '.join(marks)} in the name: {unmarked[0]}{more}")
    return [*fields.values(), *others]


def _around_mark(name: str, marks: list[str]) -> tuple[str, str] | None:
    """What comes before and after the last mark. One that ends a word is preferred: in "p_D_F03", that is _D."""
    any_mark = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    found = list(re.finditer(any_mark, name))
    best = max(found, key=lambda match: (not name[match.end() : match.end() + 1].isalnum(), match.end()), default=None)
    return (name[: best.start()], name[best.end() :]) if best else None


def read_field(source: Source, args: Namespace, lazy: bool) -> Scan:
    if not args.channel_files:
        return source.read(args, lazy)
    return join_channels([Source.of(path).read(args, lazy) for path in source.slices], args.channel_files)
