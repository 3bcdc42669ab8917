"""DICOM files and series, through pydicom. Only pixels and geometry leave this module: no tag about the patient."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from imgclust.io import dicom_codecs
from imgclust.io.dicom_frames import frame_count, lookup, open_dicom, pixel_tag
from imgclust.io.dicom_stack import placement, stack_frames
from imgclust.io.formats import format_of, is_ours
from imgclust.io.layout import Request, arrange, rescale
from imgclust.io.series import group_series, named_alike, with_listed
from imgclust.scan import Scan

_PADDING_TAGS = [
    kind + "PixelPadding" + end for kind in ("", "Float", "DoubleFloat") for end in ("Value", "RangeLimit")
]


def read(paths: list[Path], request: Request) -> Scan:
    files = _one_series(paths)
    first = files[0]
    count = sum(map(frame_count, files))
    request.check_size((count, first.Rows, first.Columns)[count == 1 :])
    stack = stack_frames(files, insist=request.axes is not None)

    colour = first.get("SamplesPerPixel", 1) > 1 or first.get("PhotometricInterpretation") == "PALETTE COLOR"
    shape = (*stack.shape, first.Rows, first.Columns) + (3,) * colour
    letters = request.name_axes(shape, stack.letters + "YX" + "C" * colour)
    decoded = {id(data): _frames_of_slice(data) if len(files) > 1 else _frames(data) for data in files}
    values, paddings = zip(*(decoded[id(frame.data)][frame.number] for frame in stack.frames), strict=True)
    padding = None
    if any(each.any() for each in paddings):
        padding = np.stack([np.broadcast_to(each, shape[-2:]) for each in paddings]).reshape(shape)

    steps, place = placement(stack)
    named = letters[len(stack.shape) - 1 :][:3]  # what --axes calls the slices, rows and columns
    if named[0] != "Z":
        place.pop("positions", None)
        place["geometry"].pop("origins", None)
    return arrange(
        np.stack(values).reshape(shape),
        letters,
        dict(zip(named, steps, strict=True)),
        unit="mm",
        padding=padding,
        rgb=colour,
        inverted=first.get("PhotometricInterpretation") == "MONOCHROME1",
        profile=first.get("ICCProfile") if colour else None,
        **place,
    )


def _one_series(paths: list[Path]) -> list[Dataset]:
    if paths[0].is_dir():
        inside = (path for path in sorted(paths[0].iterdir()) if path.is_file() and path.name[0] != ".")
        kinds = {path: format_of(path) for path in inside if not is_ours(path)}
        paths = [path for path in kinds if kinds[path] == "dicom"]
        paths += named_alike(paths, (path for path in kinds if kinds[path] is None))
    opened = cache(open_dicom)
    paths = with_listed(paths)
    images = [series for series in group_series(paths, opened) if series.frames]
    for series in images:
        if series.problem:
            raise ValueError(series.problem)
    if len(images) > 1:
        raise ValueError(f"these DICOM files make {len(images)} separate images; pass the files of one")
    if not images:
        raise ValueError("this DICOM file holds no image" if len(paths) == 1 else "no DICOM images here")
    files = list(map(opened, images[0].paths))
    if not pixel_tag(files[0]):
        raise ValueError("this DICOM file holds no image, or is cut off")
    return files


def _frames_of_slice(data: Dataset) -> list[tuple[np.ndarray, Any]]:
    try:
        return _frames(data)
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        name = Path(str(data.filename)).name
        raise ValueError(f"the slice {name} is damaged or unsupported ({error}); replace or remove it") from error


def _frames(data: Dataset) -> list[tuple[np.ndarray, Any]]:
    """Each frame's values in real units, and where it is padding."""
    syntax = data.file_meta.TransferSyntaxUID
    plugin = dicom_codecs.NAME if dicom_codecs.is_available(syntax) else "pillow" * (syntax == uid.JPEGBaseline8Bit)
    stored = pixel_array(data, decoding_plugin=plugin, allow_excess_frames=False)
    stored = stored if frame_count(data) > 1 else stored[None]
    if data.get("SamplesPerPixel", 1) > 1:
        return [(frame, np.False_) for frame in stored]
    if data.get("PhotometricInterpretation") == "PALETTE COLOR":
        colours = apply_color_lut(stored, data)[..., :3]
        if colours.dtype == np.uint16 and not (colours & 255).any():  # 8 bits, kept in the high byte
            colours = (colours >> 8).astype(np.uint8)
        return [(frame, np.False_) for frame in colours]
    return [(_real_values(frame, data, index), _padding(frame, data)) for index, frame in enumerate(stored)]


def _real_values(stored: np.ndarray, data: Dataset, frame: int) -> np.ndarray:
    if data.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, data)
    slope = lookup(data, "PixelValueTransformationSequence", "RescaleSlope", frame) or data.get("DoseGridScaling")
    intercept = lookup(data, "PixelValueTransformationSequence", "RescaleIntercept", frame)
    return rescale(stored, float(slope or 1), float(intercept or 0))


def _padding(stored: np.ndarray, data: Dataset) -> Any:
    ends = [data.get(tag) for tag in _PADDING_TAGS if data.get(tag) is not None]
    if not ends:
        return np.False_
    bounds = np.array(ends).astype(stored.dtype)  # files often give -2000 as 63536
    return (stored >= bounds.min()) & (stored <= bounds.max())
