"""Telling a file's format from its first bytes, since extensions are often missing or wrong."""

import re
from pathlib import Path

SUFFIXES = (
    *(".ome.tiff", ".ome.tif", ".ome.zarr", ".nii.gz"),
    *(".png", ".apng", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".dcm", ".nii", ".zarr"),
)
_SIGNATURES = {
    "dicom": rb".{128}DICM",  # first, because its free preamble may hold a TIFF header
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF....WEBP",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{13}\0\0\0",
    "nifti": rb".{344}n\+1\0|....n\+2\0",
}
_BARE_DICOM = rb"[\x02\x08]\0.\0|\0\x08\0."  # old files start at their first tag, of group 2 or 8
_HEAD = 348
_OURS = re.compile(
    r"\.((labels|classes|overlay|binary|decoded|marks|seeds)\.(png|tiff?|nii\.gz|zarr)|seg\.dcm)$", re.IGNORECASE
)


def format_of(path: Path) -> str | None:
    """The name of the image format that `path` holds, if any."""
    if path.is_dir():
        return "zarr" if any((path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")) else None
    with path.open("rb") as file:
        head = file.read(_HEAD)
        if head.startswith(b"\x1f\x8b"):
            return "nifti" if re.match(_SIGNATURES["nifti"], _unzip(head + file.read(4096)), re.DOTALL) else None
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    return "dicom" if re.match(_BARE_DICOM, head, re.DOTALL) else None


def _unzip(start: bytes) -> bytes:
    import zlib

    try:
        return zlib.decompressobj(wbits=31).decompress(start, _HEAD)
    except zlib.error:
        return b""


def is_ours(path: Path) -> bool:
    """Whether a file is named as the commands name their outputs, or the strokes that they take."""
    return bool(_OURS.search(path.name))


def stem(path: Path) -> str:
    """A file's name without its extension. The numbers in a name like 1.2.840.7 are not one."""
    for suffix in SUFFIXES:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)]
    return path.stem if path.suffix[1:2].isalpha() else path.name
