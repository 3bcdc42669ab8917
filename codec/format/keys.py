"""A pixel's channels as one number, so that colours can be sorted, counted and compared."""

import numpy as np


def packed(samples: np.ndarray) -> np.ndarray:
    """One key for each pixel, whose channels are on the last axis. A lone channel is its own key."""
    channels = samples.shape[-1]
    if channels == 1:
        return samples[..., 0]
    slots = np.zeros((*samples.shape[:-1], 4 if channels > 2 else 2), samples.dtype)
    for channel in range(channels):
        slots[..., channel] = samples[..., channel]
    return slots.view(f"u{slots.shape[-1] * slots.itemsize}")[..., 0]


def unpacked(keys: np.ndarray, dtype: np.dtype, channels: int) -> np.ndarray:
    """A row of channels for each key."""
    return keys[:, None].view(dtype)[:, :channels]
