"""Turning a command's arguments into inputs, and naming their outputs."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from imgclust.cli.command import UsageError
from imgclust.cli.staging import STDIO, identity
from imgclust.io import read_scan
from imgclust.io.formats import SUFFIXES, format_of, stem
from imgclust.io.read import format_name
from imgclust.scan import Scan

_OURS = re.compile(r"\.((labels|classes|overlay|binary|decoded)\.(png|tiff?|nii\.gz|zarr)|seg\.dcm)$", re.IGNORECASE)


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

    def read(self, args: Namespace, lazy: bool = False) -> Scan:
        """Read it as the options of `make_parser(images=True)` ask."""
        return read_scan(self.slices or self.path, axes=args.axes, max_pixels=args.max_pixels, lazy=lazy)

    def output(self, suffix: str, folder: Path | None = None) -> Path:
        """NAME + suffix, in `folder` or beside the input."""
        return (folder or self.path.parent) / (self.name + suffix)


def find_files(arguments: list[str], suffix: str) -> list[Source]:
    """The files named, and those with `suffix` in the folders named."""
    return _expand(arguments, lambda path: path.suffix.lower() == suffix and path.is_file(), f"{suffix} files")


def find_images(arguments: list[str], args: Namespace, leave_out: Iterable[Path] = ()) -> list[Source]:
    """The images named, and those in the folders named. DICOM slices that stack become one input."""
    others = set(filter(None, map(identity, leave_out)))
    sources = _expand(arguments, lambda path: _is_image(path) and identity(path) not in others, "images")
    if args.skip_existing:  # a pattern such as *.png now matches what the first run wrote
        sources = [source for source in sources if not _OURS.search(source.path.name)]
    dicom = [source.path for source in sources if not source.problem and kind_of(source.path) == "dicom"]
    if not dicom:
        return sources
    files = set(dicom)
    return [source for source in sources if source.path not in files] + _stack(dicom, set(map(Path, arguments)))


def _stack(paths: list[Path], named: set[Path]) -> list[Source]:
    """A series is named after its folder, with its number if the folder has several."""
    from imgclust.io.series import group_series

    sources = []
    for folder, files in groupby(sorted(paths, key=lambda path: (path.parent, path)), lambda path: path.parent):
        found = group_series(files)
        # Indexes and reports often lie beside the images.
        found = [each for each in found if each.frames or each.paths[0] in named] or found
        stacks = [each for each in found if len(each.paths) > 1]
        for series in found:
            source = Source.of(series.paths[0])
            if len(series.paths) > 1:
                name = Path(os.path.abspath(folder)).name
                if len(stacks) > 1:
                    twins = [each for each in stacks if each.number == series.number]
                    name += f"_series{series.number or 0}" + (f"_{twins.index(series) + 1}" if len(twins) > 1 else "")
                source = source._replace(name=name)
            sources.append(source._replace(slices=series.paths if series.frames > 1 else ()))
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
    if _OURS.search(path.name):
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
    elif "Z" in scan.axes:
        text += ", voxels taken as cubes"
    return text + ", padding left out" * (scan.padding is not None)
