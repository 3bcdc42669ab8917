"""Time and score the point clusterers against their peers. Needs the `bench` extra.

python -m scripts.benchmarks.points speed [NAME...]
python -m scripts.benchmarks.points pixels
python -m scripts.benchmarks.points quality [FOLDER]
"""

import argparse
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from quitefastmst import mst_euclid
from scipy.spatial import KDTree
from sklearn import cluster

import imgclust
from scripts.training.point_sets import point_set, read_sets, score

FIRST_SEED = 1_000_000  # above any that fit_points.py uses
SETS = 400
K = 64
SHAPES = [(10_000, 2), (1_000_000, 2), (10_000, 32), (1_000_000, 32)]
QUADRATIC_SIZE = 50_000  # stands in for a million where a k-d tree cannot prune


def lloyd(points: np.ndarray, estimator: type, **options: object) -> object:
    return estimator(K, init=points[:K], max_iter=30, tol=0, **options).fit(points)


# Each method's name: ours, the peer, and whether the method is quadratic in 32 dimensions.
METHODS = {
    "KMeans": (partial(lloyd, estimator=imgclust.KMeans), partial(lloyd, estimator=cluster.KMeans, n_init=1), False),
    "VERI": (imgclust.VERI().fit, lambda points: KDTree(points).query(points, 2, workers=-1), True),
    "MSTClustering": (imgclust.MSTClustering(10).fit, mst_euclid, True),
    "SmoothedVERI": (imgclust.SmoothedVERI().fit, cluster.HDBSCAN(copy=True, n_jobs=-1).fit, True),
    "MaxCutClustering": (imgclust.MaxCutClustering(8).fit, None, False),
}


def seconds(function: Callable, data: np.ndarray) -> float:
    """The best of up to three runs, but no more runs after a second."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        function(data)
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(function: Callable, data: np.ndarray) -> float:
    tracemalloc.start()
    function(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def speed(names: list[str], even: bool) -> None:
    print("| method | points | dimensions | seconds | peer's time over ours | peak MB |")
    for name in names or METHODS:
        ours, peer, quadratic = METHODS[name]
        for count, dims in SHAPES:
            count = min(count, QUADRATIC_SIZE) if quadratic and dims > 2 else count
            rng = np.random.default_rng(1)
            points = rng.uniform(-30, 30, (20, dims))[rng.integers(20, size=count)] + rng.normal(size=(count, dims))
            points = rng.random((count, dims)) if even else points
            ours(points[:500])
            took = seconds(ours, points)
            too_slow = count > 10_000 and (name == "SmoothedVERI" or (name == "MSTClustering" and dims > 2))
            ratio = f"{seconds(peer, points) / took:.1f}" if peer and not too_slow else ""
            print(
                f"| `{name}` | {count:,} | {dims} | {took:.3g} | {ratio} | {megabytes(ours, points):.0f} |", flush=True
            )


def pixels() -> None:
    rng, hot = np.random.default_rng(1), np.zeros((1000, 1000), np.uint16)
    hot[5, 5] = 65535
    scan = imgclust.imread(Path(__file__).parents[2] / "images" / "scan.png")
    images = {
        "images/scan.png, tiled": np.tile(scan, (4, 4))[:1000, :1000],
        "one colour": hot * 0,
        "one hot pixel": hot,
        "checkerboard": np.indices(hot.shape).sum(0) % 2 * 255,
        "8-bit noise": rng.integers(256, size=hot.shape),
        "16-bit noise": rng.integers(65536, size=hot.shape),
        "8-bit colour noise": rng.integers(256, size=(*hot.shape, 3)),
        "8-bit noise, 1 x 1,000,000": rng.integers(256, size=(1, hot.size)),
        "8-bit noise, 100 x 100 x 100": rng.integers(256, size=(100, 100, 100)),
    }
    imgclust.pixel_veri(images["16-bit noise"][:200, :200])
    for name, image in images.items():
        print(f"| {name} | {seconds(imgclust.pixel_veri, image):.2f} |", flush=True)


def quality(folders: list[str]) -> None:
    sets = [point_set(FIRST_SEED + seed) for seed in range(SETS)]
    sets += [(folder, *each) for folder in folders for each in read_sets(Path(folder))]
    methods = {
        "SmoothedVERI": imgclust.SmoothedVERI().fit_predict,
        "VERI": imgclust.VERI().fit_predict,
        "HDBSCAN": partial(hdbscan, size=5),
        "HDBSCAN, size 15": partial(hdbscan, size=15),
    }
    scores = defaultdict(list)
    for family, points, truth in sets:
        found = [method(points) for method in methods.values()]
        # The index is 0 or 1 for one cloud, and a single outlier makes it 0; so count the clusters instead.
        row = [score(labels, truth) if truth.max() else labels.max() == 0 for labels in found]
        scores[family if truth.max() else "one cloud"].append(row)
    print("| family | sets |", " | ".join(methods), "|")
    for family, rows in sorted(scores.items()):
        print(f"| {family} | {len(rows)} |", " | ".join(f"{mean:.2f}" for mean in np.mean(rows, axis=0)), "|")


def hdbscan(points: np.ndarray, size: int) -> np.ndarray:
    return cluster.HDBSCAN(min(size, len(points)), copy=True).fit_predict(points)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "pixels", "quality"])
    parser.add_argument("names", nargs="*", help="methods to time, or folders of CSV files with the labels last")
    parser.add_argument("--even", action="store_true", help="time on uniform points, not on 20 clouds")
    args = parser.parse_args()
    {"speed": partial(speed, args.names, args.even), "pixels": pixels, "quality": partial(quality, args.names)}[
        args.what
    ]()
