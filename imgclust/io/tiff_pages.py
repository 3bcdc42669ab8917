"""Which pages of a TIFF file are its image, and whether they are all there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tifffile

JPEG = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
_SIDE_PICTURES = ("thumbnail", "label", "macro", "overview")  # what slide scanners add to the slide
_END_OF_JPEG = b"\xff\xd9"


def open_tiff(path: Path | str) -> tifffile.TiffFile:
    with tifffile.TiffFile(path) as file:
        # tifffile marks each page that was appended on its own as an image apart, though together they are a stack.
        appended = file.is_shaped and len(file.pages) > 1 and len(file.series) == len(file.pages)
    return tifffile.TiffFile(path, is_shaped=False if appended else None)


def main_series(file: tifffile.TiffFile) -> Any:
    """The one image that is neither a reduced copy nor a slide's label."""
    series: list[Any] = [
        level for each in file.series for level in each.levels if level is each or not _is_pyramid_level(level, each)
    ]
    images = [each for each in series if not each.keyframe.is_reduced and each.name.lower() not in _SIDE_PICTURES]
    if len(images) > 1:
        raise ValueError(f"it holds {len(images)} separate images; save each to a file of its own")
    return (images or series)[0]


def _is_pyramid_level(level: Any, series: Any) -> bool:
    """Without metadata, tifffile goes by size alone, and a document's smaller page may be just half of another."""
    page = level.keyframe
    unmarked = page.is_tiled and not page.is_multipage  # as some slide converters write them
    return series.kind not in ("generic", "shaped") or page.is_reduced or page.is_subifd or unmarked


def check_whole(file: tifffile.TiffFile, series: Any) -> None:
    """tifffile only logs it when pages are missing, and goes on with fewer or with zeros."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    chain_ends = not any(file.filehandle.read(file.tiff.offsetsize))
    planes = series.size // series.keyframe.size
    if (
        not chain_ends
        or planes < (file.imagej_metadata or {}).get("images", 0)
        or (file.is_ome and None in list(series))
    ):
        raise ValueError("some of its pages are missing; it is cut off, or part of a set of files")
    if series.dataoffset is not None:  # one plain block, whose length some writers overstate strip by strip
        cut = series.dataoffset + series.nbytes > series.parent.filehandle.size
    else:
        cut = any(start + length > handle.size for handle, start, length in _pieces(series))
        cut = cut or any(_is_unwritten(page) for page in series if page is not None)
    if cut:
        raise ValueError("damaged TIFF file (its pixel data are cut off)")


def _is_unwritten(page: Any) -> bool:
    """A writer that was stopped leaves lengths of 0. So do slides and maps, on purpose, for their blank parts."""
    sparse = page.keyframe.is_tiled or page.keyframe.is_geotiff or "GDAL_NODATA" in page.keyframe.tags
    return not (any if sparse else all)(page.databytecounts)


def check_jpeg_ends(file: tifffile.TiffFile, series: Any) -> None:
    """libjpeg paints grey whatever is missing, as where an unfinished copy left zeros."""
    if series.keyframe.compression == tifffile.COMPRESSION.JPEG and not file.is_ndpi:  # whose tiles share one end
        for handle, start, length in _pieces(series):
            if handle is file.filehandle and length:
                handle.seek(start)
                if _END_OF_JPEG not in handle.read(length):
                    raise ValueError("damaged TIFF file (some of its JPEG data are cut off)")


def _pieces(series: Any) -> Iterator[tuple[Any, int, int]]:
    """The file, start and length of each strip or tile."""
    for page in series:
        if page is not None:
            if len(page.dataoffsets) != len(page.databytecounts):
                raise ValueError("damaged TIFF file (its list of strips or tiles is cut off)")
            for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
                yield page.parent.filehandle, start, length
