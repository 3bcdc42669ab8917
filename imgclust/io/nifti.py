"""NIfTI-1 and NIfTI-2, through nibabel. The file's (i, j, k) are a scan's X, Y and Z."""

import gzip
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations
from numpy.lib.recfunctions import structured_to_unstructured

from imgclust.io.layout import Request, arrange, rescale
from imgclust.scan import Scan

_PLACEMENT = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_SPACE_UNITS = {1: "m", 3: "um"}  # mm otherwise, as all viewers assume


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
        file.read(1)  # gzip checks its sum only at the end
    if colour:
        pixels = structured_to_unstructured(pixels)
    elif pixels.dtype.kind != "c":
        pixels = rescale(pixels, float(image.dataobj.slope), float(image.dataobj.inter))
    header = image.header
    return arrange(
        pixels,
        letters,
        dict(zip(letters[: len(shape)][::-1], np.abs(header["pixdim"][1:]).tolist(), strict=False)),
        unit=_SPACE_UNITS.get(header["xyzt_units"] & 7, "mm"),
        rgb=colour,
        alpha=colour and pixels.shape[-1] == 4,
        geometry={
            "affine": image.affine if header["sform_code"] or header["qform_code"] else None,
            "kind": kind,
            "letters": letters[: len(shape)],
            "fields": {key: header[key] for key in _PLACEMENT},
        },
    )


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
        affine = geometry["affine"]
        image = nibabel.Nifti1Image(labels.T.reshape(*labels.T.shape[:2], -1), None)
        # A qform cannot shear, so under a tilted gantry it keeps the slices' planes and only the sform is exact.
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        square = affine.copy()
        square[:3, 2] = normal * (normal @ affine[:3, 2]) / (normal @ normal)
        image.header.set_qform(square, "scanner")
        image.header.set_sform(affine, "scanner")
        image.header.set_xyzt_units("mm")
    image.header.set_intent("label")
    image.to_filename(path)
