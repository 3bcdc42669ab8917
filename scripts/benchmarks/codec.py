"""The codec beside its peers. Needs the `bench` extra.

size FOLDER      bytes at equal PSNR, and lossless, for each subfolder of PNG pictures
plot FILE        rate-distortion curves of the sample images
speed FOLDER     CPU time at 35 dB against libimagequant + JPEG XL
exact FOLDER     CPU time of exact streams against lossless JPEG XL
volumes FOLDER   size and CPU time for FOLDER/labels against crackle, and FOLDER/scans against JPEG XL
scale            time and memory at 1 and 24 megapixels, and for 512 x 512 x 600 voxels (Linux)
"""

import argparse
import lzma
import multiprocessing
import re
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import imagecodecs
import imagequant
import numpy as np
import skimage.data
from PIL import Image
from scipy.stats import gmean

import codec
import imgclust
from codec.export.screen import is_shown

IMAGES = Path(__file__).resolve().parents[2] / "images"
DECIBELS = np.arange(25.0, 41.0)


def psnr(original, decoded):
    errors = np.atleast_3d(original).astype(float) - np.atleast_3d(decoded)
    return 10 * np.log10(255**2 / max(np.mean(errors**2), 1e-5))


def posterise(image, colors):
    poster = imagequant.quantize_pil_image(Image.fromarray(image).convert("RGBA"), 0, max_colors=colors)
    return np.array(poster.convert("RGB" if image.ndim == 3 else "L"))


def jxl(image):
    return imagecodecs.jpegxl_encode(image, lossless=True, effort=7, numthreads=1)


def avif(image, quality):
    rgb = image if image.ndim == 3 else np.dstack([image] * 3)  # imagecodecs ignores the quality for grey
    return imagecodecs.avif_encode(rgb, quality, speed=6, pixelformat="yuv444")


PEERS = {
    "libimagequant + JPEG XL": (
        lambda image, k: jxl(posterise(image, k)),
        imagecodecs.jpegxl_decode,
        2 ** np.arange(1, 9),
    ),
    "AVIF": (avif, imagecodecs.avif_decode, (5, 25, 45, 65, 85)),
    "JPEG 2000": (imagecodecs.jpeg2k_encode, imagecodecs.jpeg2k_decode, (24, 28, 32, 36, 41)),
}


def curves(image):
    """For each codec, (dB, bytes) in rising order. Ours are prefixes of one stream; the peers' are separate files."""
    *stages, last = codec.stages(codec.encode(image, psnr=DECIBELS[-1]))
    shown = [stage for stage in stages[1:] if is_shown(stage.colors)] + [last]
    points = {"imgclust": [(psnr(image, stage.image), stage.nbytes) for stage in shown]}
    for name, (encode, decode, settings) in PEERS.items():
        files = [encode(image, int(setting)) for setting in settings]
        points[name] = [(psnr(image, decode(file)), len(file)) for file in files]
    return {name: np.array(sorted(each)).T for name, each in points.items()}


def pictures(folder):
    return [(path.parent.name, imgclust.imread(path)) for path in sorted(folder.rglob("*.png"))]


def is_plain(image):
    """Whether every peer takes it, and there is something to posterise."""
    return image.dtype == np.uint8 and image.shape[2:] in ((), (3,)) and len(np.unique(image)) > 2


def size(args):
    gains = defaultdict(lambda: defaultdict(list))
    for kind, image in pictures(args.path):
        gains["JPEG XL, lossless"][kind].append(len(jxl(image)) / len(codec.encode(image, lossless=True)))
        if is_plain(image):
            found = curves(image)
            logs = {name: np.interp(DECIBELS, db, np.log(size), np.nan, np.nan) for name, (db, size) in found.items()}
            for peer in PEERS:
                if np.isfinite(gap := logs[peer] - logs["imgclust"]).any():
                    gains[peer][kind].append(np.exp(np.nanmean(gap)))
    for peer, row in gains.items():
        means = {kind: gmean(each) for kind, each in row.items()}
        print(
            f"{peer:24}",
            *(f"{kind} {gain:.2f} " for kind, gain in means.items()),
            f"all {gmean([*means.values()]):.2f}",
        )


def plot(args):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), sharey=True, layout="constrained")
    for panel, name in zip(panels, ("picture", "photo", "scan"), strict=True):
        for peer, (decibels, sizes) in curves(imgclust.imread(IMAGES / f"{name}.png")).items():
            panel.semilogx(sizes, decibels, "-" if peer == "imgclust" else "o--", label=peer, markersize=3)
        panel.set(title=f"images/{name}.png", xlabel="bytes", ylim=(22, 41))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("PSNR, dB")
    panels[2].legend(fontsize=8, loc="lower right")
    figure.savefig(args.path, dpi=90)


def seconds(function, *arguments, clock=time.process_time, runs=3, **options):
    times = []
    for _ in range(runs):
        start = clock()
        function(*arguments, **options)
        times.append(clock() - start)
    return min(times)


def speed(args):
    ratios = defaultdict(list)
    encode, decode, settings = PEERS["libimagequant + JPEG XL"]
    for kind, image in pictures(args.path):
        if is_plain(image):
            colors = next((int(k) for k in settings if psnr(image, posterise(image, int(k))) >= 35), 256)
            theirs = encode(image, colors)
            target = min(45, psnr(image, decode(theirs)))
            ours = codec.encode(image, psnr=target)
            writing = seconds(encode, image, colors, runs=2) / seconds(codec.encode, image, psnr=target, runs=2)
            ratios[kind].append((writing, seconds(decode, theirs, numthreads=1) / seconds(codec.decode, ours)))
    ratios["all"] = np.concatenate(list(ratios.values()))
    for kind, each in ratios.items():
        print("{:10} encode {:.2f}  decode {:.2f}".format(kind, *gmean(each)))


def beside(name, pixels, pack, unpack, **options):
    """Print and return the peer's bytes, encoding time and decoding time over ours."""
    theirs, ours = pack(pixels), codec.encode(pixels, **options)
    assert np.array_equal(codec.decode(ours), pixels)
    writing = seconds(pack, pixels, runs=2) / seconds(codec.encode, pixels, runs=2, **options)
    ratios = sum(map(len, theirs)) / len(ours), writing, seconds(unpack, theirs) / seconds(codec.decode, ours)
    print("{:24} size {:.2f}  encode {:.2f}  decode {:.2f}".format(name, *ratios))
    return ratios


def summary(rows):
    for kind, each in rows.items():
        print("{:24} size {:.2f}  encode {:.2f}  decode {:.2f}".format(f"all of {kind}", *gmean(each)))


def jxl_planes(files):
    return [imagecodecs.jpegxl_decode(file, numthreads=1) for file in files]


def exact(args):
    rows = defaultdict(list)
    for kind, image in pictures(args.path):
        rows[kind].append(beside(kind, image, lambda image: [jxl(image)], jxl_planes))
    summary(rows)


def volumes(args):
    import crackle

    peers = {
        "labels": (
            lambda labels: [lzma.compress(crackle.compress(labels.T, markov_model_order=5))],
            lambda files: crackle.decompress(lzma.decompress(files[0])),
        ),
        "scans": (lambda scan: list(map(jxl, scan)), jxl_planes),
    }
    rows = defaultdict(list)
    for kind, peer in peers.items():
        for path in sorted((args.path / kind).iterdir()):
            values = np.rint(imgclust.imread(path, axes="ZYX")).astype(np.int32)
            pixels = (values - values.min()).astype(np.uint16)  # the peers take nothing signed
            rows[kind].append(beside(path.name, pixels, *peer, channel_axis=None, categorical=kind == "labels"))
    summary(rows)


def phantom(labelled):
    """512 x 512 x 600: nested waves, as 8-bit labels or as a noisy 16-bit scan."""
    rng, (y, x) = np.random.default_rng(0), np.indices((512, 512))
    waves, inside = np.sin(x / 40) + np.cos(y / 55), np.hypot(y - 256, x - 256) < 230
    pixels = np.empty((600, 512, 512), np.uint8 if labelled else np.int16)
    for z, plane in enumerate(pixels):
        level = np.floor(3 * (waves + np.sin(z / 30) + 3)) * inside
        plane[:] = level if labelled else 60 * level - 1000 + rng.integers(24, size=x.shape)
    return pixels


def mosaic(rows, columns):
    photos = [photo[:250, :400] for photo in (skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea())]
    return np.vstack([np.hstack([photos[(y + x) % 3] for x in range(columns)]) for y in range(rows)])


def resident(field):
    return 1024 * int(re.search(field + r":\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measured(function, make, *arguments):
    """In a process of its own: the result, wall and CPU seconds, and the peak bytes that input and call add."""
    for small in mosaic(1, 1), mosaic(1, 1).reshape(25, 100, 120):
        codec.decode(codec.encode(small))
    before = resident("VmRSS")
    given = make(*arguments)
    Path("/proc/self/clear_refs").write_text("5")
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(given)
    spent = time.perf_counter() - wall, time.process_time() - cpu, resident("VmHWM") - before
    return result if isinstance(result, bytes) else None, spent


def first_picture(data, colors):
    return next(stage for stage in codec.stages(data) if stage.colors == colors).image


def scale(_):
    for rows, columns in ((4, 3), (16, 15)):
        pixels = rows * columns * 250 * 400
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            data, writing = pool.apply(measured, (codec.encode, mosaic, rows, columns))
            _, reading = pool.apply(measured, (codec.decode, bytes, data))
        for name, (wall, cpu, peak) in (("encode", writing), ("decode", reading)):
            each = f"{wall / pixels * 1e9:.0f} ns wall, {cpu / pixels * 1e9:.0f} ns CPU, {peak / pixels:.1f} bytes"
            print(f"{pixels / 1e6:4.1f} MP {name}: {each} a pixel")
        waits = [1000 * seconds(first_picture, data, colors, clock=time.perf_counter) for colors in (1, 2)]
        print("        stage 1 after {:.1f} ms, stage 2 after {:.0f} ms".format(*waits))
    for labelled in False, True:
        raw = 600 * 512 * 512 * (1 if labelled else 2)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            data, writing = pool.apply(measured, (partial(codec.encode, categorical=labelled), phantom, labelled))
            _, reading = pool.apply(measured, (codec.decode, bytes, data))
        for name, (wall, cpu, peak) in (("encode", writing), ("decode", reading)):
            kind = "labels" if labelled else "scan"
            print(f"{kind} {name}: {wall:.1f} s wall, {cpu:.1f} s CPU, {peak / raw:.1f} times the raw volume")
        print(f"        four slices after {seconds(codec.decode, data, slices=slice(300, 304), runs=1):.2f} s")


if __name__ == "__main__":
    commands = {command.__name__: command for command in (size, plot, speed, exact, volumes, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", type=Path, nargs="?", default=IMAGES)
    arguments = parser.parse_args()
    commands[arguments.command](arguments)
