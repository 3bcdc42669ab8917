"""What a stream's colour profile makes of its samples on an ordinary screen."""

from io import BytesIO

import numpy as np


def to_srgb(samples: np.ndarray, profile: bytes | None, alpha: bool) -> np.ndarray:
    """8-bit samples, with channels on the last axis, in sRGB. A profile that does not fit them counts for nothing."""
    from PIL import Image, ImageCms

    tones = samples.shape[-1] - alpha
    if not profile or tones not in (1, 3):
        return samples
    image = Image.frombytes("RGB" if tones == 3 else "L", (samples[..., 0].size, 1), samples[..., :tones].tobytes())
    try:
        shown = ImageCms.profileToProfile(image, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:  # as in browsers
        return samples
    converted = samples.copy()
    converted[..., :tones] = np.asarray(shown).reshape(*samples.shape[:-1], 3)[..., :tones]
    return converted
