"""Choosing among a scan's channels, and joining scans as the channels of one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral

import numpy as np

from imgclust.scan import Scan

Channel = int | str
_COLOURS = ("red", "green", "blue", "alpha")


def select_channels(scan: Scan, channel: Channel | Sequence[Channel] | None) -> Scan:
    """The scan with only these channels, each an index from 0 or a name. None keeps all. Opacity always stays."""
    if channel is None:
        return scan
    wanted = [channel] if np.ndim(channel) == 0 else channel
    chosen = sorted({_index_of(each, scan) for each in wanted})  # type: ignore[union-attr, arg-type]
    count = scan.samples.shape[-1] - scan.alpha
    if not chosen:
        raise ValueError("choose at least one channel")
    if len(chosen) == count:
        return scan
    kept = chosen + [count] * scan.alpha
    return replace(
        scan,
        pixels=scan.pixels[..., kept if len(kept) > 1 else kept[0]],
        axes=scan.axes if len(kept) > 1 else scan.axes.removesuffix("C"),
        rgb=scan.rgb and chosen == [0, 1, 2],
        profile=None,
        channel_names=scan.channel_names and tuple(scan.channel_names[each] for each in kept),
    )


def _index_of(channel: Channel, scan: Scan) -> int:
    count = scan.samples.shape[-1] - scan.alpha
    names = (scan.channel_names or _COLOURS * scan.rgb)[:count]
    # A name comes before an index, since channels are often named by their wavelength: "488".
    for spell in (str, _loosely) if isinstance(channel, str) else ():
        found = [index for index, name in enumerate(names) if spell(name) == spell(str(channel))]
        if len(found) > 1:
            raise ValueError(f"channels {found} are all named {channel!r}; give an index")
        if found:
            return found[0]
    is_index = channel.isdecimal() if isinstance(channel, str) else isinstance(channel, Integral)
    if is_index and -count <= int(channel) < count:
        return int(channel) % count
    known = [f"{index} ({name})" for index, name in enumerate(names)] or map(str, range(count))
    raise ValueError(f"there is no channel {channel!r}; this image has {', '.join(known)}")


def _loosely(name: str) -> str:
    return name.strip("_-. ").casefold()


def join_channels(scans: Sequence[Scan], names: Sequence[str]) -> Scan:
    """One scan with a channel from each of these, which have one shape. It takes the first one's geometry."""
    first = scans[0]
    for scan, name in zip(scans, names, strict=True):
        if scan.spatial_shape != first.spatial_shape:
            sizes = [" x ".join(map(str, each.spatial_shape[::-1])) for each in (scan, first)]
            raise ValueError(f"channel {name} is {sizes[0]}, but channel {names[0]} is {sizes[1]}")
    paddings = [scan.padding for scan in scans if scan.padding is not None]
    return replace(
        first,
        pixels=np.stack([_only_channel(scan, name) for scan, name in zip(scans, names, strict=True)], axis=-1),
        axes=first.axes.removesuffix("C") + "C",
        padding=reduce(np.logical_or, paddings) if paddings else None,
        rgb=False,
        alpha=False,
        profile=None,
        channel_names=tuple(names),
    )


def _only_channel(scan: Scan, name: str) -> np.ndarray:
    """Microscopes often export a channel as RGB: grey, or tinted, with the other colours black."""
    colours = scan.samples[..., : scan.samples.shape[-1] - scan.alpha]
    if colours.shape[-1] == 1:
        return colours[..., 0]
    brightest = colours.max(axis=-1)
    if scan.rgb and all((plane == brightest).all() or not plane.any() for plane in np.moveaxis(colours, -1, 0)):
        return brightest
    raise ValueError(f"the file of channel {name} holds {colours.shape[-1]} different channels, not one")


def telling_channels(scan: Scan) -> np.ndarray:
    """Which channels say something of their own. Of grey saved as RGB, only the first and any transparency do."""
    samples = np.asarray(scan.samples)
    telling = np.ones(samples.shape[-1], bool)
    if not scan.rgb:
        return telling
    rows = samples.reshape(-1, *samples.shape[-2:])
    for part in rows[:: max(1, len(rows) // 8)], rows:  # a few rows settle most colour pictures
        if not all(np.array_equal(part[..., 0], part[..., other], equal_nan=True) for other in (1, 2)):
            return telling
    telling[1:3] = False
    telling[3:] = (samples[..., 3:] != (np.iinfo(samples.dtype).max if samples.dtype.kind in "ui" else 1)).any()
    return telling
