"""Random point sets with known clusters, for fitting and scoring SmoothedVERI. Label -1 is background noise."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

Rng = np.random.Generator
Labelled = tuple[np.ndarray, np.ndarray]

CLOUDS = ("normal", "heavy", "skewed", "lognormal", "ball", "box")


def between(rng: Rng, low: float, high: float, size: int | None = None) -> np.ndarray:
    """Log-uniform."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def rotation(rng: Rng, dims: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(dims, dims)))[0]


def directions(rng: Rng, count: int, dims: int) -> np.ndarray:
    vectors = rng.normal(size=(count, dims))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def sizes(rng: Rng, k: int, least: int = 20, most: int = 500) -> np.ndarray:
    typical = between(rng, least, max(least, min(most, 6000 / k))) * (12 if rng.random() < 0.025 else 1)
    return np.maximum(least // 2, typical * np.exp(rng.normal(size=k) * rng.choice([0, 0.3, 0.9]))).astype(int)


def labelled(parts: list[np.ndarray]) -> Labelled:
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def spacing(points: np.ndarray) -> float:
    return float(np.median(KDTree(points).query(points, 4)[0][:, 3]))


def thin(points: np.ndarray, count: int) -> np.ndarray:
    """Keep `count` evenly spread points, as in sets that were drawn by hand or laid on a grid."""
    while len(points) > count:
        distance, other = (column[:, 1] for column in KDTree(points).query(points, 2))
        pairs = np.flatnonzero((other[other] == np.arange(len(points))) & (other < np.arange(len(points))))
        drop = pairs[np.argsort(distance[pairs])][: min(len(points) - count, len(points) // 6 + 1)]
        points = np.delete(points, drop if len(drop) else 0, axis=0)
    return points


def cloud(rng: Rng, count: int, dims: int, kind: str) -> np.ndarray:
    """Unit variance along each axis, roughly."""
    points = rng.normal(size=(count, dims))
    if kind == "heavy":
        return points / np.sqrt(rng.chisquare(freedom := rng.uniform(3, 8), (count, 1)) / (freedom - 1.5))
    if kind == "skewed":
        shape = between(rng, 0.8, 6) * between(rng, 1, 1.5, dims)
        return (rng.gamma(shape, size=(count, dims)) - shape) / np.sqrt(shape)
    if kind == "lognormal":
        sigma = rng.uniform(0.3, 1.1)
        return (np.exp(sigma * points - sigma**2 / 2) - 1) / np.sqrt(np.exp(sigma**2) - 1)
    if kind == "ball":
        return directions(rng, count, dims) * rng.random((count, 1)) ** (1 / dims) * np.sqrt(dims + 2)
    return rng.uniform(-1.73, 1.73, (count, dims)) if kind == "box" else points


def mixture(rng: Rng, dims: int, counts: np.ndarray, gaps: tuple[float, float]) -> Labelled:
    """Clouds, each slid in until it is some standard deviations, drawn from `gaps`, from the nearest."""
    kind = rng.choice(CLOUDS, p=[0.6, 0.1, 0.1, 0.05, 0.09, 0.06] if len(counts) > 1 else None)
    stretch, unequal = rng.choice([0, 0, 0.25, 0.6]), rng.choice([0, 0.15, 0.4, 0.8])
    gap = between(rng, *gaps) * (1.15 if kind in ("ball", "box") else 1)
    common = np.exp(rng.normal(size=dims) * rng.choice([0, 0, 0.4])) * np.arange(1, dims + 1) ** -rng.choice([0, 0.5])
    centers, shapes, parts = [], [], []
    for count in counts:
        scales = np.exp(rng.normal(size=dims) * stretch + rng.normal() * unequal)
        shape, center = scales[:, None] * rotation(rng, dims), np.zeros(dims)
        if centers:
            step, center = directions(rng, 1, dims)[0] * scales.min() / 4, centers[rng.integers(len(centers))]
            wanted = gap * (1 + rng.exponential(0.2))
            while True:
                center, step = center + step, step * 1.03
                lines = center - np.array(centers)
                widths = np.linalg.norm(lines @ shape.T, axis=1)
                widths += np.linalg.norm(np.einsum("kij,kj->ki", np.array(shapes), lines), axis=1)
                if (2 * (lines**2).sum(1) > wanted * widths).all():
                    break
        centers.append(center)
        shapes.append(shape)
        parts.append((cloud(rng, count, dims, kind) @ shape + center) * (common if dims > 3 else 1))
    return labelled(parts)


def blobs(rng: Rng) -> Labelled:
    dims = rng.choice([1, 2, 3], p=[0.15, 0.65, 0.2])
    counts = sizes(rng, int(between(rng, 2, 8 if rng.random() < 0.6 else 60)), 30, 2000 if rng.random() < 0.3 else 400)
    return mixture(rng, dims, counts, (2.6 if counts.min() > 200 else 3.0, 6))


def far_blobs(rng: Rng) -> Labelled:
    dims = rng.choice([1, 2, 2, 2, 3, 5, 12, 40])
    return mixture(rng, dims, sizes(rng, int(between(rng, 2, 120)), 8, 200), (7, 40))


def tiny(rng: Rng) -> Labelled:
    k = rng.integers(1, 4)
    return mixture(rng, rng.choice([1, 2, 2, 3, 6]), rng.integers(3 if k > 1 else 6, 16, k), (9, 60))


def table(rng: Rng) -> Labelled:
    return mixture(rng, int(between(rng, 4, 40)), sizes(rng, rng.integers(2, 11), 30), (2.8, 8))


def single(rng: Rng) -> Labelled:
    dims = rng.choice([1, 1, 1, 2, 2, 2, 2, 3, 3, 5, 10, 30])
    count = int(between(rng, 2000, 40_000) if dims < 3 and rng.random() < 0.12 else between(rng, 12, 3000))
    if dims == 2 and rng.random() < 0.3:
        return labelled([figure(rng, max(60, count), 2, False)])
    return mixture(rng, dims, np.array([count]), (1, 1))


def crowd(rng: Rng) -> Labelled:
    """A few very large clouds, or one figure. These are slow to cluster, so they are no family of `point_set`."""
    k, dims = rng.choice([1, 1, 2, 3, 5]), rng.choice([1, 2, 2, 2, 3])
    counts = (between(rng, 10_000, 150_000) * rng.dirichlet(np.full(k, 3))).astype(int)
    if k == 1 and dims > 1 and rng.random() < 0.2:
        return labelled([figure(rng, counts[0], dims, False)])
    return mixture(rng, dims, counts, (3, 12))


def curve(rng: Rng, path: np.ndarray, count: int, width: float, even: bool) -> np.ndarray:
    """Points along a polyline, blurred by `width`."""
    ends = np.r_[0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))]
    along = (np.linspace(0, 1, count) if even else rng.random(count)) ** rng.choice([1, 1, 1.3, 1.8]) * ends[-1]
    points = np.column_stack([np.interp(along, ends, column) for column in path.T])
    return points + width * cloud(rng, count, path.shape[1], rng.choice(["normal", "ball"]))


def figure(rng: Rng, count: int, dims: int, even: bool) -> np.ndarray:
    """A cloud, slab, ring, arc, line, wave or zigzag of about unit size."""
    kind = rng.choice(["normal", "ball", "box", "ring", "arc", "line", "wave", "zigzag"])
    if kind in ("normal", "ball", "box"):
        points = cloud(rng, count * (3 if even else 1), dims, kind) * between(rng, 0.2, 0.6, dims)
        return thin(points, count) @ rotation(rng, dims)
    t = np.linspace(0, 1, 100)
    angle = t * (2 * np.pi if kind == "ring" else rng.uniform(2, 5))
    path = {
        "line": [3 * t - 1.5, 0 * t],
        "wave": [3 * t - 1.5, rng.uniform(0.2, 0.6) * np.sin(t * rng.uniform(4, 12))],
        "zigzag": [3 * t - 1.5, abs(t * rng.uniform(1, 2.5) % 1 - 0.5) * 2],
    }.get(kind, [np.cos(angle), np.sin(angle) * rng.uniform(0.6, 1)])
    plane = rotation(rng, dims)[:2]
    return curve(
        rng, np.transpose(path) @ plane, max(count, 60), between(rng, 0.004, 0.18), even and rng.random() < 0.5
    )


def figures(rng: Rng) -> Labelled:
    """Figures, each slid out from the middle until a gap of a few spacings parts its body from the others'."""
    dims, even, gap = rng.choice([2, 2, 2, 3]), rng.random() < 0.25, between(rng, 1.5, 10)
    parts, bodies, steps = [], [], []
    for count in sizes(rng, rng.integers(2, 9), 50, 900):
        part = figure(rng, count, dims, even) * np.exp(rng.normal() * 0.5)
        local = KDTree(part).query(part, 8)[0][:, 7]
        body, step = local <= np.quantile(local, 0.93), spacing(part)
        if parts:
            others, move = KDTree(np.vstack(bodies)), directions(rng, 1, dims) * step / 2
            wanted = gap * max(step, np.mean(steps))
            while others.query(part[body][:: count // 400 + 1], distance_upper_bound=wanted)[0].min() < wanted:
                part, move = part + move, move * 1.06
        parts.append(part)
        bodies.append(part[body])
        steps.append(step)
    return labelled(parts)


def nested(rng: Rng) -> Labelled:
    """Rings, shells, spiral arms, moons or stripes, a unit apart."""
    kind = rng.choice(["rings", "shells", "spiral", "moons", "stripes"], p=[0.27, 0.1, 0.25, 0.2, 0.18])
    k = 2 if kind == "moons" else rng.integers(2, 7 if kind == "stripes" else 4)
    width, even = between(rng, 0.002, 0.15) if rng.random() < 0.6 else rng.uniform(0.08, 0.2), rng.random() < 0.35
    t, turns, start = np.linspace(0, 1, 300), rng.uniform(0.8, 2.8), rng.choice([0, 0.6, 1.5])
    density, parts = between(rng, (3 if even else 5) if width < 0.08 else 9, 40) * (1 + 10 * width), []
    for arm in range(k):
        angle = 2 * np.pi * (t * turns + arm / k if kind == "spiral" else t)
        radius = 0.7 + k * turns * t if kind == "spiral" else start + arm
        path = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
        if kind == "moons":
            path = np.column_stack([np.cos(angle / 2) + arm, (1 - 2 * arm) * np.sin(angle / 2) + arm / 2]) * 1.8
        if kind == "stripes":
            path = np.column_stack([t * turns * 4, arm + start * np.sin(t * 5) / 2])
        count = int(density * rng.uniform(0.6, 1.5) * max(3, np.linalg.norm(np.diff(path, axis=0), axis=1).sum()))
        if kind == "shells":
            count = int(np.clip(count * (1 + radius) / 2, 100, 2000))
            parts.append(directions(rng, count, 3) * radius + rng.normal(size=(count, 3)) * width * 0.7)
        else:
            parts.append(curve(rng, path, min(count, 2000), width, even))
    return labelled(parts)


def necks(rng: Rng) -> Labelled:
    """Solid bodies that touch, or that a thin neck joins."""
    dims, even, kind = rng.choice([2, 2, 2, 3]), rng.random() < 0.5, rng.choice(["ball", "ball", "box"])
    parts, unequal = [], rng.choice([0, 0.5])
    for count in sizes(rng, rng.integers(2, 7), 60, 700):
        scales = np.exp(rng.normal(size=dims) * 0.25 + rng.normal() * unequal / 2) * count ** (1 / dims)
        part = thin(cloud(rng, count * (3 if even else 1), dims, kind), count) * scales @ rotation(rng, dims)
        if parts:
            step, others = spacing(part), KDTree(np.vstack(parts))
            move, wanted = directions(rng, 1, dims) * step / 2, step * between(rng, 0.7, 5)
            while others.query(part, distance_upper_bound=wanted)[0].min() < wanted:
                part, move = part + move, move * 1.02
            near, other = others.query(part)
            ends = np.array([part[near.argmin()], others.data[other[near.argmin()]]])
            if near.min() > 1.5 * step:
                part = np.vstack([part, curve(rng, ends, int(near.min() / step * rng.uniform(1, 3)), step / 4, even)])
        parts.append(part)
    return labelled(parts)


def contrasts(rng: Rng) -> Labelled:
    """Dense clouds that lie against a much sparser figure, or inside a sparse ring or shell."""
    dims, count = rng.choice([2, 2, 3]), int(between(rng, 80, 700))
    if rng.random() < 0.5:
        wide = directions(rng, count, dims) * (1 + rng.normal(size=(count, 1)) * between(rng, 0.01, 0.1))
        inner = mixture(rng, dims, sizes(rng, rng.integers(1, 4), 50), (4, 9))
        points = inner[0] - inner[0].mean(0)
        points *= between(rng, 0.1, 0.8) / np.quantile(np.linalg.norm(points, axis=1), 0.98)
        return np.vstack([points, wide]), np.r_[inner[1] + 1, np.zeros(count, int)]
    wide = figure(rng, count, dims, False)
    parts = [wide]
    for size in sizes(rng, rng.integers(1, 4), 60):
        width = spacing(wide) * between(rng, 0.3, 1.2)
        center = rng.choice(wide) + directions(rng, 1, dims) * width * rng.uniform(2, 8)
        parts.append(center + cloud(rng, size, dims, rng.choice(["normal", "ball"])) * width)
    return labelled(parts)


def territories(rng: Rng) -> Labelled:
    """Irregular areas, each evenly filled at its own density, with narrow lanes or thin necks between them."""
    side, k, count = 160, rng.integers(2, 9), int(between(rng, 400, 8000))
    if rng.random() < 0.5:
        fields = ndimage.gaussian_filter(rng.normal(size=(k + 1, side, side)), (0, *between(rng, 12, 28, 2)))
        owner = fields.argmax(0)
    else:
        cells = rng.choice([4, 5, 8])
        owner = np.kron(rng.integers(k // 2 + 2, size=(cells, cells)), np.ones((side // cells,) * 2, int))
    even = rng.random() < 0.3
    lane = side / np.sqrt(count) * rng.uniform(0.7 if even else 1.1, 2.5)
    areas, found = np.zeros((side, side), int), 0
    for each in range(rng.integers(2), owner.max() + 1):
        inner = ndimage.distance_transform_edt(owner == each) > lane
        pieces, more = ndimage.label(ndimage.binary_opening(inner, iterations=int(lane / 2) + 1))
        areas, found = np.where(pieces > 0, pieces + found, areas), found + more
    parts, unequal = [], rng.choice([0, 0.3, 0.6])
    for each in range(1, found + 1):
        pixels = np.argwhere(areas == each)
        share = int(count * len(pixels) / side**2 * np.exp(abs(rng.normal()) * unequal))
        if share >= 15:
            drawn = rng.choice(pixels, share * (3 if even else 1))
            parts.append(thin(drawn + rng.random(drawn.shape), share))
    return labelled(parts) if parts else territories(rng)


FAMILIES = [blobs, far_blobs, tiny, table, single, figures, nested, necks, contrasts, territories]
SHARES = [0.22, 0.05, 0.04, 0.1, 0.18, 0.12, 0.12, 0.06, 0.04, 0.07]


def point_set(seed: int) -> tuple[str, np.ndarray, np.ndarray]:
    """A family's name, points and labels. Some sets get noise, bridges, extra dimensions or rounding."""
    rng = np.random.default_rng(seed)
    family = FAMILIES[rng.choice(len(FAMILIES), p=SHARES)]
    points, labels = family(rng)
    (count, dims), step = points.shape, spacing(points)
    extra = [np.empty((0, dims))]
    if count > 150 and rng.random() < (0.45 if family is territories else 0.2):
        low, high = np.quantile(points, [0.005, 0.995], axis=0)
        margin = (high - low) * rng.uniform(0, 0.3)
        extra.append(rng.uniform(low - margin, high + margin, (int(count * between(rng, 0.02, 0.25)), dims)))
    if family in (figures, territories) and rng.random() < 0.25:
        for ends in rng.choice(points, (rng.integers(1, 4), 2)):
            length = int(np.linalg.norm(ends[0] - ends[1]) / step * rng.uniform(0.5, 2))
            extra.append(curve(rng, ends, min(length, count // 20) + 1, step / 3, False))
    points = np.vstack([points, *extra])
    labels = np.r_[labels, np.full(len(points) - count, -1)]
    if dims <= 3 and rng.random() < 0.08:
        wider = rng.integers(dims + 1, 16)
        points = points @ rotation(rng, wider)[:dims] + rng.normal(size=(len(points), wider)) * step * rng.uniform(
            0, 0.4
        )
    elif rng.random() < 0.12:
        points = np.round(points / (step * between(rng, 0.2, 20 if dims == 1 and count > 500 else 2) / np.sqrt(dims)))
    return family.__name__, points, labels


def read_sets(folder: Path) -> list[Labelled]:
    """CSV files with a header and the labels last, counted from 1, with 0 for noise."""
    tables = [np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(folder.glob("*.csv"))]
    return [(table[:, :-1].copy(), table[:, -1].astype(int) - 1) for table in tables]


def score(labels: np.ndarray, truth: np.ndarray) -> float:
    """The adjusted Rand index without the noise points. Each outlier counts as a cluster of its own."""
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])
