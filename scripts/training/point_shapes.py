"""Random clouds, curves and figures, from which `point_sets` builds its sets."""

import numpy as np
from scipy.spatial import KDTree

Rng = np.random.Generator
Labelled = tuple[np.ndarray, np.ndarray]

CLOUDS = ("normal", "heavy", "skewed", "lognormal", "ball", "box")
FIGURES = ("normal", "ball", "box", "ring", "arc", "line", "wave", "zigzag", "letter")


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


def curve(rng: Rng, path: np.ndarray, count: int, width: float, even: bool) -> np.ndarray:
    """Points along a polyline, blurred by `width`."""
    ends = np.r_[0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))]
    along = (np.linspace(0, 1, count) if even else rng.random(count)) ** rng.choice([1, 1, 1.3, 1.8]) * ends[-1]
    points = np.column_stack([np.interp(along, ends, column) for column in path.T])
    return points + width * cloud(rng, count, path.shape[1], rng.choice(["normal", "ball"]))


def figure(rng: Rng, count: int, dims: int, even: bool, kind: str = "") -> np.ndarray:
    """A cloud, slab, ring, arc, line, wave, zigzag or block letter of about unit size."""
    kind = kind or rng.choice(FIGURES)
    if kind in ("normal", "ball", "box"):
        points = cloud(rng, count * (3 if even else 1), dims, kind) * between(rng, 0.2, 0.6, dims)
        return thin(points, count) @ rotation(rng, dims)
    if kind == "letter":
        cells = [np.zeros(2)]
        for turn in range(rng.integers(2, 5)):
            way = np.eye(2)[turn % 2] * rng.choice([-1, 1])
            cells += [cells[-1] + way * step for step in range(1, rng.integers(2, 7))]
        corners = rng.choice(np.unique(cells, axis=0), count * (3 if even else 1))
        points = thin(corners + rng.random(corners.shape), count)
        return (points - points.mean(0)) / points.std(0).max() * 0.7 @ rotation(rng, dims)[:2]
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


def bend(rng: Rng, points: np.ndarray, amount: float) -> np.ndarray:
    """Shear the points along two slow waves."""
    for _ in range(2):
        along, across = rotation(rng, points.shape[1])[:2]
        reach = (points @ along).std()
        wave = np.sin(points @ along / reach * rng.uniform(0.5, 1.2) + rng.uniform(0, 7))
        points = points + np.outer(wave, across) * min(reach, 3 * (points @ across).std()) * amount
    return points


def lumpy(rng: Rng, points: np.ndarray, step: float) -> np.ndarray:
    """Which points to keep, so that the density wavers over a few times `step`, as in sets sprayed by hand."""
    waves = rng.normal(size=(points.shape[1], 12)) / (step * between(rng, 1.5, 8))
    field = np.sin(points @ waves + rng.uniform(0, 7, 12)).sum(1) / np.sqrt(6)
    return rng.random(len(points)) < np.exp((field - 1) * rng.uniform(0.15, 0.45))


def slide(rng: Rng, part: np.ndarray, others: np.ndarray, gap: float, strays: float) -> np.ndarray:
    """Move `part` one way until all but a share `strays` of it is `gap` from the others."""
    tree, move = KDTree(others), directions(rng, 1, part.shape[1]) * gap / 3
    while np.mean(tree.query(part[:: len(part) // 300 + 1], distance_upper_bound=gap)[0] < gap) > strays:
        part, move = part + move, move * 1.04
    return part
