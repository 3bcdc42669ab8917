"""JPEG, WebP, BMP and GIF, through Pillow."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from imgclust.io.formats import format_of
from imgclust.io.layout import MM_PER_UNIT, Request, arrange, is_placeholder, upright
from imgclust.scan import Scan

_PLUGINS = {"png": "Png", "jpeg": "Jpeg", "webp": "WebP", "bmp": "Bmp", "gif": "Gif"}


def read(path: Path, request: Request) -> Scan:
    with open_picture(path, request) as image:
        info, orientation = dict(image.info), image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.mode == "CMYK":
            return describe(to_rgb(image, info.pop("icc_profile", None)), info, orientation, request)
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        pixels = np.asarray(image.convert(mode + "A" * image.has_transparency_data))
        return describe(pixels, info, orientation, request)


def open_picture(path: Path, request: Request) -> Any:
    """Read a still picture's header. `Image.open` would apply Pillow's process-wide size limit in place of ours."""
    name = _PLUGINS[str(format_of(path))]
    image = getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(path)
    try:
        request.check_size(image.size[::-1])
        if getattr(image, "n_frames", 1) > 1:
            raise ValueError(f"it is an animation of {image.n_frames} frames; save each to a file of its own")
    except Exception:
        image.close()
        raise
    return image


def describe(pixels: np.ndarray, info: dict[str, Any], orientation: int, request: Request) -> Scan:
    """The scan of grey or RGB pixels, with or without alpha, whose header Pillow read."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    dpi = [float(each) for each in info.get("dpi", ())]
    scan = arrange(
        pixels,
        request.name_axes(pixels.shape, "YXC"[: pixels.ndim]),
        {axis: MM_PER_UNIT["inch"] / dots for axis, dots in zip("XY", dpi, strict=False) if not is_placeholder(dpi)},
        unit="mm",
        rgb=channels >= 3,
        alpha=channels in (2, 4),
        profile=info.get("icc_profile") or None,
    )
    return upright(scan, orientation)


def to_rgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    """Another colour model as sRGB. Inks go through their profile, if they have one."""
    if not profile or image.mode != "CMYK":
        return np.asarray(image.convert("RGB"))
    from io import BytesIO

    from PIL import ImageCms

    inks = ImageCms.ImageCmsProfile(BytesIO(profile))
    return np.asarray(ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB"))
