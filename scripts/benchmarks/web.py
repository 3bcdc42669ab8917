"""Weigh the browser decoder, and time it against the Python decoder on one core."""

import argparse
import gzip
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from PIL import Image

import codec

ROOT = Path(__file__).parents[2]
MODULE = ROOT / "codec" / "web" / "turt.js"
RUNS = 4
NODE = f"""
import {{ readFileSync }} from "node:fs";
import {{ Decoder }} from "{MODULE.resolve().as_uri()}";
const bytes = readFileSync(0);
for (let run = 0; run < {RUNS}; run++) {{
  const start = performance.now();
  const decoder = new Decoder();
  for (const _ of decoder.steps(bytes));
  for (let z = 0; z < (decoder.header.depth || 1); z++) decoder.stage.slice(z).rgba;
  console.log((performance.now() - start) / 1000);
}}
"""


def scan_volume(depth):
    """The sample scan, drifting from slice to slice, with noise."""
    scan = np.asarray(Image.open(ROOT / "images" / "scan.png"))
    slices = np.stack([np.roll(scan, z // 2, axis=1) for z in range(depth)])
    return (slices + np.random.default_rng(0).normal(0, 2, slices.shape)).clip(0).astype(np.uint16)


def streams():
    photo, picture, scan = (Image.open(ROOT / "images" / f"{name}.png") for name in ("photo", "picture", "scan"))
    rng = np.random.default_rng(0)
    yield "picture.png", codec.encode(np.asarray(picture))
    yield "scan.png, exact", codec.encode(np.asarray(scan))
    yield "photo.png, 256 colours", codec.encode(np.asarray(photo), colors=256)
    yield "photo.png, exact", codec.encode(np.asarray(photo), lossless=True)
    yield "photo.png at 2 Mpixel, 64 colours", codec.encode(np.asarray(photo.resize((1732, 1155))), colors=64)
    yield "picture.png at 12 Mpixel", codec.encode(np.asarray(picture.resize((4242, 2828), Image.NEAREST)))
    yield "16-bit noise, 256 x 256", codec.encode(rng.integers(65536, size=(256, 256), dtype=np.uint16))
    yield "checkerboard, 1 Mpixel", codec.encode((np.indices((1000, 1000)).sum(0) % 2 * 255).astype(np.uint8))
    yield "scan volume, 16 slices", codec.encode(scan_volume(16))
    labels = np.asarray(picture.convert("L"))
    yield (
        "label volume, 32 slices",
        codec.encode(np.stack([np.roll(labels, z, 1) for z in range(32)]), categorical=True),
    )
    yield "strip, 1 x 1,000,000", codec.encode((np.arange(10**6) // 4000).astype(np.uint8)[None])


def python_seconds(data):
    start = time.perf_counter()
    codec.decode(data)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help=".turt files, in place of the built-in pictures")
    files = parser.parse_args().files
    os.environ["IMGCLUST_THREADS"] = "1"
    source = MODULE.read_bytes()
    print(f"turt.js: {len(source):,} bytes, {len(gzip.compress(source)):,} gzipped")
    print(f"{'milliseconds':34} {'bytes':>9} {'Python':>7} {'Node':>7} {'ratio':>6} {'first run':>10}")
    for name, data in ((path.name, path.read_bytes()) for path in files) if files else streams():
        python = 1000 * min(python_seconds(data) for _ in range(RUNS))
        lines = subprocess.check_output(["node", "--input-type=module", "-e", NODE], input=data).split()
        node = [1000 * float(line) for line in lines]
        print(f"{name:34} {len(data):9,} {python:7.1f} {min(node):7.1f} {min(node) / python:6.1f} {node[0]:10.1f}")


if __name__ == "__main__":
    main()
