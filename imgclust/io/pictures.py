"""JPEG, WebP, BMP and GIF, through Pillow."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from imgclust.io.formats import format_of
from imgclust.io.layout import Request, arrange_picture, refuse_animation, upright
from imgclust.io.units import as_dpi
from imgclust.scan import Scan

_PLUGINS = {"jpeg": "Jpeg", "webp": "WebP", "bmp": "Bmp", "gif": "Gif"}


def read(path: Path, request: Request) -> Scan:
    name = _PLUGINS[str(format_of(path))]
    # `Image.open` would apply Pillow's process-wide size limit in place of ours.
    with getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(path) as image:
        request.check_size(image.size[::-1])
        refuse_animation(getattr(image, "n_frames", 1))
        profile, orientation = image.info.get("icc_profile") or None, 1
        dpi = as_dpi(*image.info.get("dpi", (0, 0))[::-1])
        with suppress(Exception):  # bad EXIF data costs only the orientation
            orientation = int(image.getexif()[ExifTags.Base.Orientation])
        if image.mode == "CMYK":
            pixels, profile = to_rgb(image, profile), None
        elif image.mode == "P" and request.indices:
            pixels, profile = np.asarray(image), None
        else:
            mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
            pixels = np.asarray(image.convert(mode + "A" * image.has_transparency_data))
    return upright(arrange_picture(pixels, request, profile=profile, dpi=dpi), orientation)


def to_rgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    """Another colour model as sRGB. Inks go through their profile, if they have one."""
    if not profile or image.mode != "CMYK":
        return np.asarray(image.convert("RGB"))
    from io import BytesIO

    from PIL import ImageCms

    inks = ImageCms.ImageCmsProfile(BytesIO(profile))
    return np.asarray(ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB"))
