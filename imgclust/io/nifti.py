"""NIfTI-1 and NIfTI-2, through nibabel. The file's (i, j, k) are a scan's X, Y and Z."""

import gzip
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from imgclust.io.layout import Request, arrange, rescale
from imgclust.scan import Scan
from imgclust.units import MM_PER_UNIT

_PLACEMENT = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_SPACE_UNITS = {1: "m", 2: "mm", 3: "um"}
_COMMENT = 6  # the code of a text extension
_ORIGINS = b'{"slice_origins":'  # starts the comment that holds the true places of unevenly spaced slices


def read(path: Path, request: Request) -> Scan:
    with path.open("rb") as raw:
        file: Any = gzip.open(raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw  # noqa: SIM115
        kind = nibabel.Nifti2Image if file.read(8)[4:7] == b"n+2" else nibabel.Nifti1Image
        image: Any = kind.from_file_map({"image": nibabel.FileHolder(fileobj=file)}, mmap=False)
        shape = (*image.shape, 1)[: max(2, image.ndim)][::-1]
        colour = image.get_data_dtype().names is not None
        stated = "XYZTCQQ"[: len(shape)][::-1]
        letters = request.name_axes(shape + (3,) * colour, stated + "C" * colour)
        request.check_size(shape)
        pixels = image.dataobj.get_unscaled().T.reshape(shape)
        while file is not raw and file.read(1 << 20):  # gzip checks its sum only at the end
            pass
    if colour:
        pixels = structured_to_unstructured(pixels)
    elif pixels.dtype.kind != "c":
        pixels = rescale(pixels, float(image.dataobj.slope), float(image.dataobj.inter))
    header = image.header
    ijk = letters[: len(shape)][::-1][:3]
    in_space = ijk[:2] == "XY" and ("Z" in ijk or "Z" not in letters)  # which --axes can undo
    steps, unit = _voxel_size(image)
    scan = arrange(
        pixels,
        letters,
        dict(zip(ijk, steps, strict=False)),
        unit=unit,
        rgb=colour,
        alpha=colour and pixels.shape[-1] == 4,
        geometry={
            "affine": image.affine if in_space and (header["sform_code"] or header["qform_code"]) else None,
            "space": int(header["sform_code"] or header["qform_code"]),  # of the affine: the scanner's, an atlas's, ...
            "kind": kind,
            "letters": letters[: len(shape)],
            "fields": {key: header[key] for key in _PLACEMENT},
        },
    )
    return _with_origins(scan, header) if ijk == "XYZ" and scan.spacing else scan


def _voxel_size(image: Any) -> tuple[list[float], str | None]:
    """The steps along i, j and k. Later entries of pixdim, such as the repetition time, are not lengths."""
    header = image.header
    steps, unit = np.abs(header["pixdim"][1:4]), _SPACE_UNITS.get(header["xyzt_units"] & 7)
    if np.all(steps == 1):  # as in a new header
        if header["sform_code"] and not header["qform_code"]:
            steps = np.linalg.norm(image.affine[:3, :3], axis=0).astype(np.float32)
        placed = (header["sform_code"] or header["qform_code"]) and not np.array_equal(image.affine, np.eye(4))
        if unit is None and not placed:
            return [], None
    return steps.tolist(), unit or "mm"  # most writers leave the unit out, and all viewers then take millimetres


def _with_origins(scan: Scan, header: Any) -> Scan:
    for extension in header.extensions:
        if extension.get_code() == _COMMENT and (comment := extension.get_content()).startswith(_ORIGINS):
            origins = np.array(json.loads(comment)["slice_origins"], float)
            affine = header.get_best_affine()
            # Other programs keep the comment when they crop or turn the volume, and it then no longer holds.
            ends = nibabel.affines.apply_affine(affine, [[0, 0, 0], [0, 0, len(scan.pixels) - 1]])
            if len(origins) == len(scan.pixels) and np.allclose(origins[[0, -1]], ends, atol=0.01):
                heights = np.abs((origins - origins[0]) @ _normal(affine))
                return replace(scan, positions=tuple(heights.tolist()), geometry=scan.geometry | {"origins": origins})
    return scan


def _normal(affine: np.ndarray) -> np.ndarray:
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    return normal / np.linalg.norm(normal)


def align(pixels: np.ndarray, affine: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A ZYX volume flipped and transposed onto the `target` grid. Converters differ in the order that they store."""
    change = orientations.ornt_transform(orientations.io_orientation(affine), orientations.io_orientation(target))
    moved = affine @ orientations.inv_ornt_aff(change, pixels.T.shape)
    if not np.allclose(moved, target, atol=0.05 * np.linalg.norm(target[:3, :3], axis=0).min()):
        raise ValueError("the mask lies on another grid than the image; resample it first")
    return orientations.apply_orientation(pixels.T, change).T


def write_labels(path: Path, labels: np.ndarray, scan: Scan) -> None:
    """Write labels on the scan's grid. The header is new, so none of the scan's free text comes along."""
    geometry = scan.geometry
    if "fields" in geometry:
        letters = geometry["letters"].replace("C", "1")
        spatial = scan.axes.removesuffix("C")
        labels = labels.transpose([spatial.index(letter) for letter in letters if letter != "1"])
        labels = np.expand_dims(labels, [axis for axis, letter in enumerate(letters) if letter == "1"]).T
        while labels.ndim > 3 and labels.shape[-1] == 1:
            labels = labels[..., 0]
        image = geometry["kind"](labels, None)
        for key, value in geometry["fields"].items():
            image.header[key] = value
    else:
        image = _placed(labels[..., None], scan)
    path.write_bytes(_zipped(image, scan, as_labels=True))


def encode(scan: Scan) -> bytes:
    """The scan as a .nii.gz file. Channels other than 8-bit colour go on the fifth axis."""
    samples = np.asarray(scan.samples)
    if samples.dtype in (bool, np.float16):  # which NIfTI lacks
        samples = samples.astype(np.uint8 if samples.dtype == bool else np.float32)
    if scan.rgb and samples.dtype == np.uint8 and samples.shape[-1] in (3, 4):
        samples = unstructured_to_structured(samples, names=list("RGBA"[: samples.shape[-1]]))[..., None]
    return _zipped(_placed(samples, scan), scan, scan.geometry.get("labels", False))


def _placed(samples: np.ndarray, scan: Scan) -> Any:
    """An image at the scan's affine, or failing that with its voxel size."""
    data = samples.reshape(-1, *samples.shape[-3:]).transpose(2, 1, 0, 3)
    data = data[..., 0] if data.shape[-1] == 1 else data[..., None, :]
    image = (nibabel.Nifti1Image if max(data.shape) < 2**15 else nibabel.Nifti2Image)(data, None, dtype=data.dtype)
    affine, unit, factor = scan.geometry.get("affine"), scan.unit if scan.spacing else None, 1.0
    if unit in MM_PER_UNIT and unit not in _SPACE_UNITS.values():
        unit, factor = "um", MM_PER_UNIT[unit] / MM_PER_UNIT["um"]
    image.header["xyzt_units"] = next((code for code, name in _SPACE_UNITS.items() if name == unit), 0)
    if affine is not None:
        affine = np.diag([factor, factor, factor, 1]) @ affine
        # A qform cannot shear, so under a tilted gantry it keeps the slices' planes and only the sform is exact.
        square = affine.copy()
        square[:3, 2] = _normal(affine) * (_normal(affine) @ affine[:3, 2])
        image.header.set_qform(square, scan.geometry.get("space") or "scanner")
        image.header.set_sform(affine, scan.geometry.get("space") or "scanner")
    elif scan.spacing:
        image.header["pixdim"][1 : len(scan.spacing) + 1] = np.multiply(scan.spacing[::-1], factor)
    return image


def _zipped(image: Any, scan: Scan, as_labels: bool) -> bytes:
    if as_labels:
        image.header.set_intent("label")
        image.header["cal_max"] = image.dataobj.max()  # viewers spread their colours over this range
    if scan.geometry.get("origins") is not None:
        origins = json.dumps(np.round(scan.geometry["origins"], 6).tolist()).encode()
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension(_COMMENT, _ORIGINS + origins + b"}"))
    return gzip.compress(image.to_bytes(), 1, mtime=0)
