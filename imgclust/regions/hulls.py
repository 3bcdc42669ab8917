"""Convex hulls of regions, for their solidity and their longest diameter.

As in scikit-image, a hull wraps the middles of the pixels' sides, and its size is the count of pixel centres in or on
it. Points are (z, y, x) in half pixels from the corner of the region's box, so all tests are exact.
"""

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.regions.runs import START, STOP, Runs, Y, Z

# Each slice gives outlines: (how far above or below it, how far outside the pixels' centres).
FLAT_LAYERS, SOLID_LAYERS = np.array([[0, 1]]), np.array([[0, 1], [-1, 0], [1, 0]])
SEED_POINTS = 4  # that start a solid hull
# A face is three corners, counter-clockwise from outside, then its normal, and the normal's product with a corner.
NORMAL, LEVEL = 3, 6


def measure_hulls(runs: Runs, steps: tuple[float, ...], heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each region, the pixels in its hull and the longest distance across that.

    `heights` is the true z of each slice's lower side, middle and upper side, with shared sides given once.
    """
    flat = len(steps) == 2
    start, stop = runs.boxes
    spans = runs.spans - np.repeat(start[:, [0, 1, 2, 2]], np.diff(runs.bounds), axis=0)
    layers = FLAT_LAYERS if flat else SOLID_LAYERS
    points = np.empty((2 * (2 * layers[:, 1] + 1).sum() * len(spans), 3), np.int64)
    bounds, inside = np.zeros_like(runs.bounds), np.zeros(len(start), np.int64)
    _outline_slices(np.ascontiguousarray(spans), runs.bounds, layers, points, bounds)
    if flat:
        _count_in_polygons(points, bounds, inside)
    else:
        points, bounds = _wrap(points, bounds, (stop - start).max(axis=0, initial=0), inside)
    points = points[: bounds[-1]]
    places = points * np.array([0, *steps[-2:]]) / 2
    places[:, 0] = heights[points[:, 0] + np.repeat(2 * start[:, 0] + 1, np.diff(bounds))]
    squares = np.zeros(len(start))
    _find_longest(places, bounds, squares)
    return inside, np.sqrt(squares)


def _wrap(points: np.ndarray, bounds: np.ndarray, box: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill `inside`, and return the points that may be corners of the solid hulls, with their bounds."""
    most = np.diff(bounds).max(initial=0) + SEED_POINTS
    scratch = np.empty((2 * most, LEVEL + 1), np.int64), np.empty((6 * most, 2), np.int64), np.full((*box[:2], 2), -1)
    corners, corner_bounds = np.empty((bounds[-1] + SEED_POINTS * len(inside), 3), np.int64), np.zeros_like(bounds)
    _grow_polyhedra(points, bounds, scratch, corners, corner_bounds, inside)
    return corners, corner_bounds


@kernel
def _outline_slices(
    spans: np.ndarray, bounds: np.ndarray, layers: np.ndarray, points: np.ndarray, point_bounds: np.ndarray
) -> None:
    """For each slice and layer of each region, the left side of its hull from top to bottom, and then the right."""
    count = 0
    for region in range(len(bounds) - 1):
        first = bounds[region]
        for end in range(bounds[region] + 1, bounds[region + 1] + 1):
            if end < bounds[region + 1] and spans[end, Z] == spans[first, Z]:
                continue
            for chain in range(2 * len(layers)):
                side, margin, base = 2 * (chain & 1) - 1, layers[chain >> 1, 1], count
                z = 2 * spans[first, Z] + layers[chain >> 1, 0]
                for run in range(first, end):
                    if first <= run + side < end and spans[run + side, Y] == spans[run, Y]:
                        continue  # another run of this row lies farther out
                    x = 2 * (spans[run, START] + 0 if side < 0 else spans[run, STOP] - 1)
                    for dy in range(-margin, margin + 1):
                        count = _extend(
                            points, base, count, side, 2 * spans[run, Y] + dy, x + side * margin * (dy == 0)
                        )
                        points[count - 1, 0] = z
            first = end
        point_bounds[region + 1] = count


@inline
def _extend(points: np.ndarray, base: int, count: int, side: int, y: int, x: int) -> int:
    """Add a point to the chain `points[base:count]`, which bulges towards `side`. Returns the new count."""
    if count > base and points[count - 1, 1] == y:
        count -= 1
        if side * points[count, 2] > side * x:
            return count + 1
    while count > base + 1:
        from_y, from_x = points[count - 2, 1], points[count - 2, 2]
        if side * ((points[count - 1, 2] - from_x) * (y - from_y) - (x - from_x) * (points[count - 1, 1] - from_y)) > 0:
            break
        count -= 1
    points[count, 1], points[count, 2] = y, x
    return count + 1


@kernel
def _count_in_polygons(points: np.ndarray, bounds: np.ndarray, inside: np.ndarray) -> None:
    """A row holds floor(right) + floor(-left) + 1 pixels, so each edge adds its own share."""
    for region in range(len(inside)):
        side = -1
        for at in range(bounds[region], bounds[region + 1] - 1):
            y, x = points[at, 1], points[at, 2]
            dy, dx = points[at + 1, 1] - y, points[at + 1, 2] - x
            if dy < 0:
                side = 1
            for row in range((y + 1) >> 1, (y + dy + 1) >> 1):
                inside[region] += side * (x * dy + dx * (2 * row - y)) // (2 * dy) + (side > 0)


@kernel
def _find_longest(places: np.ndarray, bounds: np.ndarray, squares: np.ndarray) -> None:
    for region in range(len(squares)):
        longest = 0.0
        for a in range(bounds[region], bounds[region + 1]):
            for b in range(bounds[region], a):
                dz, dy, dx = places[a, 0] - places[b, 0], places[a, 1] - places[b, 1], places[a, 2] - places[b, 2]
                square = dz * dz + dy * dy + dx * dx
                longest = square if square > longest else longest
        squares[region] = longest


@kernel
def _grow_polyhedra(
    points: np.ndarray,
    bounds: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    corners: np.ndarray,
    corner_bounds: np.ndarray,
    inside: np.ndarray,
) -> None:
    """Grow each hull point by point. In random order, most points are already inside when their turn comes."""
    faces, edges, seen = scratch
    for region in range(len(inside)):
        first, total, base = bounds[region], bounds[region + 1] - bounds[region], corner_bounds[region]
        # The first point is the middle of a pixel's top side. With three more of its sides, no hull is flat.
        for seed in range(SEED_POINTS):
            corners[base + seed, 0] = points[first, 0] + (seed == 2) - (seed == 3)
            corners[base + seed, 1] = points[first, 1] + (seed > 0)
            corners[base + seed, 2] = points[first, 2] - (seed == 1)
        count, new, chance = 2, base + SEED_POINTS - 1, 1
        for face in range(count):
            _set_face(faces, face, corners, base + face, base + 1 - face, new - 1)
        for turn in range(-1, total):
            if turn >= 0:
                chance = chance * 48271 % 2147483647
                pick = first + turn + chance % (total - turn)
                for axis in range(3):
                    corners[new, axis], points[pick, axis] = points[pick, axis], points[first + turn, axis]
            count, rim = _open_towards(corners, new, faces, count, edges)
            for edge in range(rim):
                _set_face(faces, count + edge, corners, edges[edge, 0], edges[edge, 1], new)
            count, new = count + rim, new + (rim > 0)
        inside[region] = _count_in_polyhedron(corners, faces, count, seen, region)
        corner_bounds[region + 1] = new


@inline
def _set_face(faces: np.ndarray, face: int, corners: np.ndarray, a: int, b: int, c: int) -> None:
    faces[face, 0], faces[face, 1], faces[face, 2], faces[face, LEVEL] = a, b, c, 0
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        normal = (corners[b, u] - corners[a, u]) * (corners[c, v] - corners[a, v])
        normal -= (corners[b, v] - corners[a, v]) * (corners[c, u] - corners[a, u])
        faces[face, NORMAL + axis] = normal
        faces[face, LEVEL] += normal * corners[a, axis]


@inline
def _open_towards(corners: np.ndarray, new: int, faces: np.ndarray, count: int, edges: np.ndarray) -> tuple[int, int]:
    """Remove the faces that a new corner sees, and list the rim of the gap. Returns the counts of faces and edges."""
    z, y, x = corners[new, 0], corners[new, 1], corners[new, 2]
    rim = 0
    for face in range(count - 1, -1, -1):
        if faces[face, NORMAL] * z + faces[face, NORMAL + 1] * y + faces[face, NORMAL + 2] * x <= faces[face, LEVEL]:
            continue
        for corner in range(3):
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            edges[rim, 0], edges[rim, 1] = a, b
            rim += 1
            for edge in range(rim - 1):
                if edges[edge, 0] == b and edges[edge, 1] == a:  # both its faces have gone
                    rim -= 2
                    edges[edge, 0], edges[edge, 1] = edges[rim, 0], edges[rim, 1]
                    break
        count -= 1
        for field in range(LEVEL + 1):
            faces[face, field] = faces[count, field]
    return count, rim


@inline
def _count_in_polyhedron(corners: np.ndarray, faces: np.ndarray, count: int, seen: np.ndarray, region: int) -> int:
    """Each row along x meets a face on either side. `seen` keeps one on an edge from counting twice."""
    total = 0
    for face in range(count):
        a, b, c, slope = faces[face, 0], faces[face, 1], faces[face, 2], faces[face, NORMAL + 2]
        side = 1 if slope > 0 else 0
        sign = 2 * side - 1
        for z in _pixels_between(corners[a, 0], corners[b, 0], corners[c, 0]):
            for y in _pixels_between(corners[a, 1], corners[b, 1], corners[c, 1]):
                meets = slope != 0 and seen[z, y, side] != region
                for corner in range(3):
                    u, v = faces[face, corner], faces[face, (corner + 1) % 3]
                    turn = (corners[v, 0] - corners[u, 0]) * (2 * y - corners[u, 1])
                    meets &= sign * (turn - (corners[v, 1] - corners[u, 1]) * (2 * z - corners[u, 0])) >= 0
                if meets:
                    rest = faces[face, LEVEL] - 2 * (faces[face, NORMAL] * z + faces[face, NORMAL + 1] * y)
                    total += rest // (2 * sign * slope) + side
                    seen[z, y, side] = region
    return total


@inline
def _pixels_between(a: int, b: int, c: int) -> range:
    return range((min(a, b, c) + 1) >> 1, (max(a, b, c) >> 1) + 1)
