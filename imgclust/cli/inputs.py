"""Turning a command's arguments into inputs, and naming their outputs."""

import os
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from imgclust.cli.command import UsageError
from imgclust.cli.staging import STDIO, identity
from imgclust.io import read_scan
from imgclust.io.formats import SUFFIXES, format_of, is_ours, stem
from imgclust.io.read import format_name, read_stream
from imgclust.scan import Scan


class Source(NamedTuple):
    """One input: a file, a Zarr store, "-", or the slices of a DICOM volume."""

    path: Path
    name: str  # NAME in its outputs' names
    slices: tuple[Path, ...] = ()
    problem: str | None = None  # why it cannot be used; reported in its turn

    @classmethod
    def of(cls, path: str | Path) -> "Source":
        return cls(Path(path), stem(Path(os.path.abspath(path))) if Path(path) != STDIO else "stdin")

    def __str__(self) -> str:
        return str(self.path) + (f" and {len(self.slices) - 1} more" if len(self.slices) > 1 else "")

    def read(self, args: Namespace, lazy: bool = False, indices: bool = False) -> Scan:
        """Read it as the options of `make_parser(images=True)` ask."""
        options = {"axes": args.axes, "max_pixels": args.max_pixels, "use_dpi": args.use_dpi, "indices": indices}
        if self.path == STDIO:
            return read_stream(sys.stdin.buffer, self.path, **options)
        return read_scan(self.slices or self.path, lazy=lazy, **options)

    def output(self, suffix: str, folder: Path | None = None) -> Path:
        """NAME + suffix, in `folder` or beside the input. Nothing can be written beside a shell's pipe."""
        beside = Path() if str(self.path.parent) in ("/dev", "/dev/fd", "/proc/self/fd") else self.path.parent
        return (folder or beside) / (self.name + suffix)


def find_files(arguments: list[str], suffix: str) -> list[Source]:
    """The files named, and those with `suffix` in the folders named."""
    return _expand(arguments, lambda path: path.suffix.lower() == suffix and path.is_file(), f"{suffix} files")


def find_images(arguments: list[str], args: Namespace, leave_out: Iterable[Path] = ()) -> list[Source]:
    """The images named, and those in the folders named. DICOM slices that stack become one input."""
    others = set(filter(None, map(identity, leave_out)))
    sources = _expand(arguments, lambda path: _is_image(path) and identity(path) not in others, "images")
    if args.skip_existing:  # a pattern such as *.png now matches what the first run wrote
        sources = [source for source in sources if not is_ours(source.path)]
    dicom = defaultdict(list)
    for source in sources:
        if not source.problem and kind_of(source.path) == "dicom":
            dicom[source.path.parent].append(source.path)
    if not dicom:
        return sources
    from imgclust.io.series import named_alike, with_listed

    named = set(map(Path, arguments))
    taken = {path for paths in dicom.values() for path in paths}
    stacked = []
    for folder, paths in sorted(dicom.items()):
        beside = folder.iterdir() if folder in named else (path for path in named if path.parent == folder)
        unread = (path for path in beside if path not in taken and path.name[0] != "." and path.is_file())
        paths += [path for path in named_alike(paths, unread) if kind_of(path) is None]
        listed = [path for path in with_listed(sorted(paths)) if path.parent == folder or path not in taken]
        taken |= {*paths, *listed}
        stacked += _stack(folder, listed, named)
    return [source for source in sources if source.path not in taken] + stacked


def _stack(folder: Path, paths: list[Path], named: set[Path]) -> list[Source]:
    """A series is named after its folder, with its number if the folder has several."""
    from imgclust.io.series import group_series

    found = group_series(paths)
    # Indexes and reports often lie beside the images.
    found = [each for each in found if each.frames or each.paths[0] in named] or found
    stacks = [each for each in found if len(each.paths) > 1]
    sources = []
    for series in found:
        first = series.paths[0]
        # The files that a DICOMDIR lists lie deeper, where names repeat from folder to folder.
        name = "_".join([*first.parent.relative_to(folder).parts, Source.of(first).name])
        if len(series.paths) > 1:
            name = Path(os.path.abspath(folder)).name
            if len(stacks) > 1:
                twins = [each for each in stacks if each.number == series.number]
                name += f"_series{series.number or 0}" + (f"_{twins.index(series) + 1}" if len(twins) > 1 else "")
        sources.append(Source(first, name, series.paths if series.frames > 1 else (), series.problem))
    return sources


def _expand(arguments: list[str], wanted: Callable[[Path], bool], what: str) -> list[Source]:
    found: dict[str, Source] = {}
    for path in map(Path, arguments):
        sources = [Source.of(path)]
        if path != STDIO and path.is_dir() and format_of(path) is None:
            sources = [Source.of(each) for each in sorted(path.iterdir()) if each.name[0] != "." and wanted(each)]
            problem = f"no {what} in this folder (folders inside it are not searched)"
            sources = sources or [Source(path, path.name, problem=problem)]
        for source in sources:
            found.setdefault(os.path.abspath(source.path), source)
    return list(found.values())


def _is_image(path: Path) -> bool:
    if is_ours(path):
        return False
    return (path.name.lower().endswith(SUFFIXES) and not path.is_dir()) or kind_of(path) is not None


def kind_of(path: Path) -> str | None:
    """A file's format, or None if it has none or cannot be opened, which reading it will report."""
    with suppress(OSError):
        if path.is_file() or path.is_dir():
            return format_of(path)
    return None


def output_paths(sources: list[Source], option: str | None, suffix: str, args: Namespace) -> list[Path]:
    """Each input's output under `-o FILE|DIR|-`. DIR exists, ends in a slash, or has no extension."""
    if option is None:
        paths = [STDIO if source.path == STDIO else source.output(suffix) for source in sources]
    elif option != "-" and (
        Path(option).is_dir() or option.endswith(("/", os.sep)) or not (Path(option).suffix or Path(option).exists())
    ):
        paths = [source.output(suffix, Path(option)) for source in sources]
    elif len(sources) > 1:
        raise UsageError(f"-o {option} is one file, but there are {len(sources)} inputs; name a folder, with a slash")
    else:
        paths = [Path(option)] * len(sources)
    if STDIO in paths and args.json:
        raise UsageError("--json needs standard output, so name an output file with -o")
    return paths


def describe(scan: Scan) -> str:
    """What was read and assumed, for a summary line: "512 x 512 grey int16 DICOM, pixel 0.5 x 0.5 mm"."""
    colours = scan.samples.shape[-1] - scan.alpha
    kind = "RGB" if scan.rgb else "grey" if colours == 1 else f"{colours}-channel"
    size = " x ".join(map(str, scan.spatial_shape[::-1]))
    text = f"{size} {kind}{' + alpha' * scan.alpha} {scan.pixels.dtype}"
    if scan.format:
        text += f" {format_name(scan.format)}"
    if scan.spacing:
        steps = " x ".join(f"{step:.4g}" for step in scan.spacing[::-1])
        text += f", {'voxel' if 'Z' in scan.axes else 'pixel'} {steps} {scan.unit or ''}".rstrip()
        if scan.positions:
            gaps = [after - before for before, after in pairwise(scan.positions)]
            text += f" on average (uneven slice gaps of {min(gaps):.4g} to {max(gaps):.4g})"
    elif "Z" in scan.axes:
        text += ", voxels taken as cubes" + " (no slice gap is given; see --spacing)" * ("plane_steps" in scan.geometry)
    elif scan.dpi and round(scan.dpi[1]) not in (72, 96):
        text += f", {scan.dpi[1]:.0f} dpi (a pixel size only with --use-dpi)"
    return text + ", padding left out" * (scan.padding is not None)
