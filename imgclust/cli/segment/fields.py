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
    pattern = _mark_pattern(marks, [source.name for source in sources])
    for source in sources:
        if source.problem or source.slices:
            others.append(source._replace(problem=source.problem or "--channel-files joins files, not DICOM series"))
        elif found := list(pattern.finditer(source.name)):
            parts = source.name[: found[-1].start()], source.name[found[-1].end() :]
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


def _mark_pattern(marks: list[str], names: list[str]) -> re.Pattern[str]:
    """If marks end a word in any name, they must in all, or the well in "p_D03_R" would pass for the mark _D."""
    any_mark = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    strict, loose = (re.compile(f"(?:{any_mark}){end}") for end in (r"(?![^\W_])", ""))
    return strict if any(map(strict.search, names)) else loose


def read_field(source: Source, args: Namespace, lazy: bool) -> Scan:
    if not args.channel_files:
        return source.read(args, lazy)
    return join_channels([Source.of(path).read(args, lazy) for path in source.slices], args.channel_files)
