"""Time and memory of the `segment` command on batches and on large images. Needs Linux or macOS.

    python -m scripts.benchmarks.scale batch [--count 500] [--side 256] [--workers 2]
    python -m scripts.benchmarks.scale large 12000x12000 [--format zarr|tif] [--workers 2] [--compare]

Inputs are mosaics of the real scans that scikit-image ships, or of the PNG files in --data. They are kept in
--scratch, if given, for the next run. Run each case once before timing it, so that the kernels are compiled.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import dask.array
import numpy as np
import skimage.data
import tifffile

import imgclust
from imgclust.io import write_image
from imgclust.io.tiff_tiles import in_pieces
from imgclust.threads import thread_count

SEGMENT = [sys.executable, "-c", "import sys; from imgclust.cli.segment import main; sys.exit(main())"]
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)
"""


class Run(NamedTuple):
    seconds: float
    cpu: float  # seconds
    peak: float  # bytes, of the largest process; this and `cpu` leave out a cluster's workers
    records: list[dict]  # from --json


def run(*command: object) -> Run:
    lines = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)], text=True).splitlines()
    return Run(*map(float, lines[-1].split()), [json.loads(line) for line in lines if line.startswith("{")])


def scans(folder: Path | None) -> list[np.ndarray]:
    if folder is None:
        return [skimage.data.coins(), skimage.data.cell(), skimage.data.page(), skimage.data.text()]
    images = (imgclust.imread(path) for path in sorted(folder.glob("*.png")) if ".truth" not in path.name)
    return [image if image.ndim == 2 else image[..., 1] for image in images]


def field(images: list[np.ndarray], shape: tuple[int, ...], seed: object) -> np.ndarray:
    """A random scan, mirrored to fill the shape. In a volume it drifts from slice to slice, with new noise in each."""
    random = np.random.default_rng(seed)
    image = images[random.integers(len(images))]
    y, x = random.integers(0, 200, 2)
    height, width = shape[-2:]
    sheet = np.pad(image, ((0, height + 400), (0, width + 400)), "symmetric")
    if len(shape) == 2:
        return sheet[y : y + height, x : x + width]
    volume = np.stack([sheet[y + z // 2 : y + z // 2 + height, x : x + width] for z in range(shape[0])])
    return np.clip(volume + random.integers(-3, 4, shape, np.int16), 0, np.iinfo(image.dtype).max).astype(image.dtype)


@contextmanager
def scheduler(workers: int) -> Iterator[list[str]]:
    if not workers:
        yield []
        return
    from distributed import LocalCluster

    with LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


def batch(args: argparse.Namespace, scratch: Path) -> None:
    folder = scratch / f"plate{args.count}x{args.side}"
    if not folder.exists():
        folder.mkdir()
        images = scans(args.data)
        for index in range(args.count):
            write_image(folder / f"{index:04}.png", field(images, (args.side, args.side), index))
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        records = run(*SEGMENT, folder, "-o", f"{out}/one", "-q", "--json", "--jobs", 1).records
        compute = sum(record["seconds"] for record in records[1:]) * args.count / (args.count - 1)  # the first loads
        with scheduler(args.workers) as cluster:
            seconds, _, peak, _ = run(*SEGMENT, folder, "-o", f"{out}/all", "-q", *cluster)
    cores = args.workers or thread_count()
    print(f"{args.count} scans: {compute:.2f} s of work on one core; whole command {seconds:.2f} s on {cores} cores")
    print(f"{seconds / (compute / cores):.2f}x the ideal; peak {peak / 1e6:.0f} MB")


def large(args: argparse.Namespace, scratch: Path) -> None:
    shape = tuple(map(int, args.shape.split("x")))
    path = scratch / f"mosaic{args.shape}.{args.format}"
    if not path.exists():
        images = scans(args.data)
        blank = dask.array.empty(shape, dtype=images[0].dtype, chunks=1024 if len(shape) == 2 else 128)
        mosaic = blank.map_blocks(lambda block, block_id=None: field(images, block.shape, block_id), meta=blank._meta)
        if args.format == "zarr":
            mosaic.to_zarr(path)
        else:
            metadata = {"axes": "ZYX"[-len(shape) :]}
            tifffile.imwrite(path, **in_pieces(mosaic, (512, 512)), compression="zlib", bigtiff=True, metadata=metadata)
    with scheduler(args.workers) as cluster:
        seconds, cpu, peak, (record,) = run(*SEGMENT, path, "-qf", "--json", *cluster)
    print(f"{path.name}: {seconds:.1f} s, {cpu:.1f} s of CPU, peak {peak / 1e6:.0f} MB, {record['regions']} regions")
    if args.compare:
        scan = imgclust.read_scan(path)
        start = time.perf_counter()
        labels = imgclust.segment(scan)
        seconds = time.perf_counter() - start
        different = np.count_nonzero(labels != imgclust.imread(record["outputs"][0]))
        print(f"segment() alone, in memory: {seconds:.1f} s; {different} pixels have another label")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cases = {"batch": batch, "large": large}
    parser.add_argument("case", choices=cases)
    parser.add_argument("shape", nargs="?", default="12000x12000")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--format", choices=("zarr", "tif"), default="zarr")
    parser.add_argument("--workers", type=int, default=0, help="use a local cluster of this many processes")
    parser.add_argument("--compare", action="store_true", help="also segment the image in memory")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--scratch", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = args.scratch or Path(folder)
        scratch.mkdir(parents=True, exist_ok=True)
        cases[args.case](args, scratch)


if __name__ == "__main__":
    main()
