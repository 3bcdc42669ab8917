"""DICOM files and series, through pydicom. Only pixels and geometry leave this module: no tag about the patient."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from imgclust.io import dicom_codecs
from imgclust.io.formats import format_of
from imgclust.io.layout import Request, arrange, rescale
from imgclust.io.series import Plane, frame_count, group_series, lookup, parallel, place_count, plane_of
from imgclust.scan import Scan

_OFF_GRID = 0.1  # of a step: how far a slice may lie from where even spacing would put it
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_SYNTAXES = {  # by (implicit, little-endian), for files that do not name theirs
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read(paths: list[Path], request: Request) -> Scan:
    files = [_open(path) for path in _one_series(paths)]
    for data in files:
        if "Rows" not in data or not any(kind + "PixelData" in data for kind in ("", "Float", "DoubleFloat")):
            which = f"the slice {Path(str(data.filename)).name}" if len(files) > 1 else "this DICOM file"
            raise ValueError(f"{which} holds no image, or is cut off")
    first = files[0]
    count = sum(map(frame_count, files))
    request.check_size((count, first.Rows, first.Columns)[count == 1 :])
    planes = [plane_of(data, frame) for data in files for frame in range(frame_count(data))]
    placed = all(plane.position is not None for plane in planes) and place_count(planes) > 1
    order = np.argsort([plane.height for plane in planes], kind="stable") if placed else np.arange(count)
    planes = [planes[index] for index in order]
    if placed and request.axes is None:
        _check_stack(planes)

    colour = first.get("SamplesPerPixel", 1) > 1 or first.get("PhotometricInterpretation") == "PALETTE COLOR"
    timed = not placed and any(tag in first for tag in ("FrameTime", "FrameTimeVector", "CineRate"))
    stated = "ZT"[timed] + "YX" + "C" * colour
    letters = request.name_axes((count, first.Rows, first.Columns, 3)[: len(stated)], stated)
    frames = [frame for data in files for frame in _frames(data)]
    pixels = np.stack([frames[index][0] for index in order])
    padding: Any = None
    if any(frame[1].any() for frame in frames):
        padding = np.stack([np.broadcast_to(frames[index][1], pixels.shape[1:3]) for index in order])
        padding = padding if letters[0] == "Z" else padding.any(axis=0)
    steps, affine = _geometry(planes, first, placed)
    return arrange(
        pixels,
        letters,
        steps,
        unit="mm",
        padding=padding,
        rgb=colour,
        inverted=first.get("PhotometricInterpretation") == "MONOCHROME1",
        profile=first.get("ICCProfile") if colour else None,
        geometry={"affine": affine},
    )


def _one_series(paths: list[Path]) -> tuple[Path, ...]:
    if paths[0].is_dir():
        paths = [path for path in sorted(paths[0].iterdir()) if path.name[0] != "." and format_of(path) == "dicom"]
    elif len(paths) == 1:
        return (paths[0],)
    images = [series for series in group_series(paths) if series.frames]
    if len(images) != 1:
        raise ValueError(
            f"these DICOM files make {len(images)} separate images; pass the files of one"
            if images
            else "no DICOM images here"
        )
    return images[0].paths


def _open(path: Path) -> Dataset:
    data = pydicom.dcmread(path, force=True, defer_size="64 kB")
    if not data.file_meta.get("TransferSyntaxUID"):
        implicit, little = data.original_encoding
        data.file_meta.TransferSyntaxUID = _SYNTAXES[bool(implicit), bool(little)]
    return data


def _check_stack(planes: list[Plane]) -> None:
    """Refuse slices that no grid describes, since their sizes and their labels' places would be wrong."""
    positions = np.array([plane.position for plane in planes])
    grid = np.linspace(positions[0], positions[-1], len(planes))
    gaps = np.diff([plane.height for plane in planes])
    if not all(parallel(planes[0], plane) for plane in planes):
        cause = "its slices are not parallel"
    elif place_count(planes) < len(planes):
        cause = f"its {len(planes)} slices lie at {place_count(planes)} positions (time points, echoes or copies)"
    elif np.linalg.norm(positions - grid, axis=1).max() > _OFF_GRID * gaps.mean():
        cause = f"its slices are unevenly spaced, {gaps.min():.4g} to {gaps.max():.4g} mm apart (is one missing?)"
    else:
        return
    raise ValueError(f"{cause}; --axes ZYX stacks them all the same, as if evenly spaced")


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
    ends = [data.get(tag) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit") if data.get(tag) is not None]
    if not ends:
        return np.False_
    bounds = np.array(ends).astype(stored.dtype)  # files often give -2000 as 63536
    return (stored >= bounds.min()) & (stored <= bounds.max())


def _geometry(planes: list[Plane], data: Dataset, placed: bool) -> tuple[dict[str, float], np.ndarray]:
    """The spacing, and the NIfTI affine that takes (column, row, slice) to the patient."""
    first, last = planes[0], planes[-1]
    origin = np.zeros(3) if first.position is None else first.position
    if placed and last.position is not None:
        advance = (last.position - origin) / (len(planes) - 1)
    else:
        gaps = (lookup(data, "PixelMeasuresSequence", tag) for tag in ("SpacingBetweenSlices", "SliceThickness"))
        advance = first.normal * abs(float(next(filter(None, gaps), 1)))
    known = first.spacing is not None and first.spacing.min() > 0
    down, across = first.spacing if first.spacing is not None and known else (1.0, 1.0)
    row, column = np.eye(2, 3) if first.directions is None else first.directions.reshape(2, 3)
    affine = np.eye(4)
    affine[:3] = np.column_stack([row * across, column * down, advance, origin])
    # Under a tilted gantry, slices advance further than they are thick.
    steps = {"Z": float(advance @ first.normal), "Y": down, "X": across} if known else {}
    return steps, _LPS_TO_RAS @ affine
