"""Zarr arrays and OME-Zarr images, in versions 2 and 3 of Zarr."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from imgclust._extras import need_dask_extra
from imgclust.io.layout import Request, arrange
from imgclust.io.units import in_one_unit, unit_name
from imgclust.scan import Scan

_LETTERS = {"time": "T", "channel": "C", "channels": "C", "rgb": "C"} | {name: name.upper() for name in "tczyx"}
_RGB = ["FF0000", "00FF00", "0000FF"]
_TOP_SIDE = 1024  # a pyramid ends when its image is no longer than this


def read(path: Path, request: Request) -> Scan:
    need_dask_extra("reading Zarr")
    import zarr

    from imgclust.io.chunks import lazy_array

    node = _image(zarr.open(os.path.abspath(path), mode="r"))
    plain = isinstance(node, zarr.Array)
    array = node if plain else node[_ome(node)["multiscales"][0]["datasets"][0]["path"]]
    axes = [] if plain else _axes(_ome(node)["multiscales"][0], array.ndim)
    stated = _plain_axes(array) if plain else "".join(_letter(axis) for axis in axes)
    letters = request.name_axes(array.shape, stated)
    if not request.lazy:
        request.check_size(tuple(size for size, letter in zip(array.shape, letters, strict=True) if letter in "ZYX"))
    pixels = lazy_array(array, letters) if request.lazy else array[...]

    channels = array.shape[letters.index("C")] if "C" in letters else 1
    geometry = {"zarr_format": array.metadata.zarr_format}
    if plain:
        rgb = letters.replace("1", "") == "YXC" and channels in (3, 4)  # as for an array in memory
        return arrange(pixels, letters, rgb=rgb, geometry=geometry)
    scale, shift = _placement(_ome(node)["multiscales"][0], array.ndim)
    spatial = [letters.index(letter) for letter in "ZYX" if letter in letters]
    # A step in time or between channels is no length, whatever --axes calls it.
    lengths = [axis for axis in spatial if stated[axis] not in "TC"]
    sizes = {letters[axis]: (scale[axis], unit_name(axes[axis].get("unit"))) for axis in lengths}
    steps, unit = in_one_unit({"X": (0, None)} | sizes)
    geometry["ome"] = {
        "units": [axes[axis].get("unit") if axis in lengths else None for axis in spatial],
        "scale": scale[spatial],
        "shift": shift[spatial],
    }
    shown = _ome(node).get("omero", {}).get("channels", [])
    tints = [str(each.get("color")).upper() for each in shown]
    return arrange(
        pixels,
        letters,
        steps,
        unit=unit,
        channel_names=tuple(str(each["label"]) for each in shown if each.get("label")),
        rgb=channels == 3 and array.dtype == np.uint8 and tints in ([], _RGB),
        geometry=geometry,
    )


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # under "ome" since version 0.5


def _image(node: Any) -> Any:
    """The array or OME image in a store. Converters put a lone image one level down."""
    if hasattr(node, "shape") or "multiscales" in _ome(node):
        return node
    names = sorted(set(node.keys()) - {"OME"})
    if len(names) != 1:
        inside = f"; name one of them, such as {(node.path + '/' + names[0]).lstrip('/')} inside it" if names else ""
        raise ValueError(f"this Zarr group holds {len(names)} images or groups{inside}")
    return _image(node[names[0]])


def _axes(multiscale: Any, ndim: int) -> list[dict[str, str]]:
    axes = multiscale.get("axes") or list("tczyx"[-ndim:])  # implied before version 0.3, and bare names in it
    return [{"name": axis} if isinstance(axis, str) else axis for axis in axes]


def _letter(axis: dict[str, str]) -> str:
    return _LETTERS.get(axis.get("type", "")) or _LETTERS.get(axis["name"].lower(), "Q")


def _plain_axes(array: Any) -> str:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or ()
    letters = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names)
    if {"Y", "X"} <= set(letters):
        return letters
    if array.ndim < 2:
        raise ValueError(f"an image has at least 2 axes; this array has shape {array.shape}")
    plane = "YXC" if array.ndim > 2 and array.shape[-1] <= 4 else "YX"
    # A few planes could as well be channels.
    return "".join("Z" if size > 4 else "Q" for size in array.shape[: -len(plane)]) + plane


def _placement(multiscale: Any, ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """The full-size level's scale and translation: its own, and then those of the whole pyramid."""
    scale, shift = np.ones(ndim), np.zeros(ndim)
    for owner in (multiscale["datasets"][0], multiscale):
        for step in owner.get("coordinateTransformations") or []:
            factor = step.get("scale", 1)
            scale, shift = scale * factor, shift * factor + step.get("translation", 0)
    return scale, shift


def write_labels(path: Path, labels: Any, scan: Scan) -> None:
    """Write a plain array for a plain array, and an OME-Zarr label pyramid for OME-Zarr."""
    import dask.array
    import zarr

    from imgclust.io.chunks import label_chunks

    chunks = label_chunks(labels.shape, "zarr")
    labels = dask.array.asarray(labels).rechunk(chunks)
    version, letters = scan.geometry["zarr_format"], scan.axes.removesuffix("C").lower()

    def store(values: Any, name: str | None) -> Any:
        array: Any = zarr.create_array(
            os.path.abspath(path),
            name=name,
            shape=values.shape,
            dtype=values.dtype,
            chunks=chunks,
            fill_value=0,
            zarr_format=version,
            dimension_names=list(letters) if version == 3 else None,
            chunk_key_encoding={"name": "v2" if version == 2 else "default", "separator": "/"},
        )
        dask.array.store(values, array, lock=False)
        return array

    if "ome" not in scan.geometry:
        store(labels, None)
        return
    group = zarr.create_group(os.path.abspath(path), zarr_format=version)
    levels = [store(labels, "0")]
    halve = np.array([1, 2, 2][-labels.ndim :])
    while max(levels[-1].shape[-2:]) > _TOP_SIDE:
        larger = dask.array.from_array(levels[-1], tuple((halve * chunks).tolist()), name=False)
        levels.append(store(larger[..., ::2, ::2], str(len(levels))))
    group.attrs.update(_label_metadata(scan.geometry["ome"], letters, [halve**n for n in range(len(levels))], version))


def _label_metadata(ome: dict[str, Any], letters: str, factors: list[np.ndarray], version: int) -> dict[str, Any]:
    multiscale = {
        "axes": [
            {"name": letter, "type": "space"} | ({"unit": unit} if unit else {})
            for letter, unit in zip(letters, ome["units"], strict=True)
        ],
        "datasets": [
            {
                "path": str(level),
                "coordinateTransformations": [
                    {"type": "scale", "scale": (ome["scale"] * factor).tolist()},
                    {"type": "translation", "translation": ome["shift"].tolist()},
                ],
            }
            for level, factor in enumerate(factors)
        ],
    }
    if version == 2:
        return {"multiscales": [multiscale | {"version": "0.4"}], "image-label": {"version": "0.4"}}
    return {"ome": {"version": "0.5", "multiscales": [multiscale], "image-label": {}}}
