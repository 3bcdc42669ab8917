"""What the merge rule is told about a border and its two regions: logarithms and ratios, in units of the noise."""

from typing import Any, NamedTuple

import numpy as np

from imgclust._jit import inline, kernel
from imgclust.segmentation import graph as g
from imgclust.segmentation.features import FAR_GRADIENT, FAR_HIGH, FAR_LOW, FAR_MEAN, NEAR_HIGH, NEAR_LOW
from imgclust.segmentation.statistics import BINS, CLASS, CLASS_COUNTS, DENSITY, RANK, Statistics
from imgclust.segmentation.tiled.blocks import Grid

REGION_TERMS = (
    *("size", "thickness", "spread", "noise", "slope", "texture", "outline step", "contrast", "standing", "level"),
    *("near place", "far place", "near range", "far range", "bulge", "fill", "elongation", "rim", "rank", "density"),
    *("above surroundings", "far slope", "roughness", "neighbours", "least difference"),
)
BORDER_TERMS = (
    *("difference", "direction", "step", "weak step", "steepness", "rise", "soft rise", "over small", "over large"),
    *("ridge", "wide ridge", "length", "small share", "large share", "joint fill", "joint elongation"),
    *("middle density", "2 classes", "3 classes", "4 classes", "softer rise", "joint size", "joint spread", "hue"),
    "sharpness",
)
IMAGE_TERMS = ("range", "deviation", "coarse noise", "strong step", "dimensions")
TERMS = (
    *(f"small {name}" for name in REGION_TERMS),
    *(f"large {name}" for name in REGION_TERMS),
    *BORDER_TERMS,
    *IMAGE_TERMS,
)
PER_REGION = len(REGION_TERMS)
FLOOR = 0.1  # added to a contrast inside a logarithm
SHARP = 0.04  # an edge blurred by 3 pixels has about this sharpness
WIDEST_RANGE = 200  # times the noise. Bone and air, far beyond this, must not make soft tissue look flat
LARGEST = 20_000  # regions beyond this many pixels are all just large
# Columns of a region's totals over its borders: area, step, the size and sign of the difference in mean, their
# count, and the inverse of the least difference.
PERIMETER, OUTLINE_STEP, CONTRAST, STANDING, NEIGHBOURS, LIKENESS = range(6)


class Setting(NamedTuple):
    """What the rule knows of the whole image."""

    terms: np.ndarray  # IMAGE_TERMS
    histogram: np.ndarray
    first_bin: float
    bin_width: float
    pixel_variance: np.ndarray  # of position within one pixel, by axis; 0 along a missing axis
    pixel_size: float
    face_size: float  # of a cube of that size
    dimensions: int
    drawn: bool


def make_setting(grid: Grid, statistics: Statistics) -> Setting:
    low, width, *contrasts = statistics.summary.tolist()
    steps = np.array([0.0] * (3 - len(grid.shape)) + list(np.multiply(grid.spacing, np.greater(grid.shape, 1))))
    dimensions = max(int(np.count_nonzero(steps)), 1)
    terms = np.log(np.add([min(width * BINS, WIDEST_RANGE), *contrasts], FLOOR))
    terms = np.append(terms, dimensions == 3).astype(np.float32)
    size = float(steps[steps > 0].prod())
    face = size ** (1 - 1 / dimensions)
    return Setting(terms, statistics.histogram, low, width, steps**2 / 12, size, face, dimensions, statistics.drawn)


@inline
def log(x: float) -> Any:
    """The natural logarithm to within 0.006, from the bits of a float: quick, and the same on every platform."""
    bits = np.float32(x).view(np.int32)
    fraction = np.float32(bits & 0x7FFFFF) * np.float32(2.0**-23)
    bend = np.float32(0.3466) * fraction * (np.float32(1) - fraction)
    return (np.float32(bits) * np.float32(2.0**-23) - np.float32(127) + bend) * np.float32(0.693147)


@inline
def log_contrast(contrast: float) -> float:
    return log(contrast + FLOOR)


@inline
def signed_log(contrast: float) -> float:
    return np.copysign(log(1 + abs(contrast) * 2), contrast)


@inline
def _bin(level: float, setting: Setting) -> np.uint32:
    return np.uint32(min(max((level - setting.first_bin) / setting.bin_width, 0.0), BINS - 1.0))


@inline
def colour_distance(colours: np.ndarray, a: int, b: int) -> float:
    total = 0.0
    for column in range(colours.shape[1]):
        total += (colours[a, column] - colours[b, column]) ** 2
    return np.sqrt(total)


@inline
def _shape(regions: np.ndarray, a: int, b: int, setting: Setting) -> tuple[float, float]:
    """How well two regions together (or one, given twice) fill the ellipse of their moments, and how long that is."""
    count = regions[a, g.PIXELS] + regions[b, g.PIXELS]
    share = 1 / count
    z = (regions[a, g.POSITION] + regions[b, g.POSITION]) * share
    y = (regions[a, g.POSITION + 1] + regions[b, g.POSITION + 1]) * share
    x = (regions[a, g.POSITION + 2] + regions[b, g.POSITION + 2]) * share
    within = setting.pixel_variance
    zz = (regions[a, g.PRODUCTS] + regions[b, g.PRODUCTS]) * share - z * z + within[0]
    yy = (regions[a, g.PRODUCTS + 1] + regions[b, g.PRODUCTS + 1]) * share - y * y + within[1]
    xx = (regions[a, g.PRODUCTS + 2] + regions[b, g.PRODUCTS + 2]) * share - x * x + within[2]
    zy = (regions[a, g.PRODUCTS + 3] + regions[b, g.PRODUCTS + 3]) * share - z * y
    zx = (regions[a, g.PRODUCTS + 4] + regions[b, g.PRODUCTS + 4]) * share - z * x
    yx = (regions[a, g.PRODUCTS + 5] + regions[b, g.PRODUCTS + 5]) * share - y * x
    trace = zz + yy + xx
    zz, yy, xx = zz + (within[0] == 0), yy + (within[1] == 0), xx + (within[2] == 0)
    volume = log(max(zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx), 1e-6))
    ball = 3.847 if setting.dimensions == 3 else 2.531  # log size of a ball whose variances are 1
    empty = ball + volume / 2 - log(count * setting.pixel_size * (0.5 if a == b else 1.0))
    each = 1 / setting.dimensions
    return log(max(empty, 0.0) + 0.02), log(trace * each + 1e-6) - volume * each


@kernel
def profile_regions(graph: g.Graph, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    """Each region's mean colour, and its REGION_TERMS if one of its borders has no cost yet."""
    regions, ends, borders = graph.regions, graph.ends, graph.borders
    colours = np.empty((len(regions), regions.shape[1] - g.COLOUR), np.float32)
    for region in range(len(regions)):
        for channel in range(colours.shape[1]):
            colours[region, channel] = regions[region, g.COLOUR + channel] / regions[region, g.WEIGHT]
    totals = np.zeros((len(regions), 6), np.float32)
    needed = np.zeros(len(regions), np.bool_)
    for border in range(len(ends)):
        a, b, length = ends[border, 0], ends[border, 1], borders[border, g.LENGTH]
        difference, above = colour_distance(colours, a, b), length * (colours[a, 0] - colours[b, 0])
        likeness = 1 / (difference + 1e-6)
        for side in range(2):
            region = ends[border, side]
            totals[region, PERIMETER] += length
            totals[region, OUTLINE_STEP] += borders[border, g.STEP]
            totals[region, CONTRAST] += length * difference
            totals[region, NEIGHBOURS] += 1
            totals[region, LIKENESS] = max(totals[region, LIKENESS], likeness)
            totals[region, STANDING] += -above if side else above
            needed[region] |= np.isnan(graph.costs[border])
    profiles = np.empty((len(regions), PER_REGION + 2), np.float32)
    for region in range(len(regions)):
        if needed[region]:
            _profile(regions, totals, region, setting, profiles)
    return colours, profiles


@inline
def _profile(regions: np.ndarray, totals: np.ndarray, r: int, setting: Setting, out: np.ndarray) -> None:
    each, level, shared = 1 / regions[r, g.PIXELS], regions[r, g.COLOUR] / regions[r, g.WEIGHT], totals[r, PERIMETER]
    perimeter = shared + regions[r, g.RIM] + regions[r, g.SEAM]
    variance = regions[r, g.SQUARES] / regions[r, g.WEIGHT]
    for column in range(g.COLOUR, regions.shape[1]):
        variance -= (regions[r, column] / regions[r, g.WEIGHT]) ** 2
    spread = np.sqrt(max(variance, 0.0))
    near_low, far_low = regions[r, g.SURROUNDINGS + NEAR_LOW] * each, regions[r, g.SURROUNDINGS + FAR_LOW] * each
    near, far = (
        regions[r, g.SURROUNDINGS + NEAR_HIGH] * each - near_low,
        regions[r, g.SURROUNDINGS + FAR_HIGH] * each - far_low,
    )
    fill, elongation = _shape(regions, r, r, setting)
    terms = (
        log(min(regions[r, g.PIXELS], LARGEST)),
        log(regions[r, g.PIXELS] * setting.face_size / perimeter),
        log_contrast(spread),
        log_contrast(np.sqrt(regions[r, g.NOISE] * each)),
        log_contrast(regions[r, g.SLOPE] * each),
        log_contrast(np.sqrt(regions[r, g.TEXTURE] * each)),
        log_contrast(totals[r, OUTLINE_STEP] / shared),
        log_contrast(totals[r, CONTRAST] / shared),
        np.float32(totals[r, STANDING] / (totals[r, CONTRAST] + FLOOR * shared)),
        np.float32(signed_log(level)),
        np.float32((level - near_low) / (near + FLOOR)),
        np.float32((level - far_low) / (far + FLOOR)),
        log_contrast(near),
        log_contrast(far),
        np.float32(regions[r, g.BULGE] * each / (abs(regions[r, g.BULGE] * each) + regions[r, g.SLOPE] * each + FLOOR)),
        np.float32(fill),
        np.float32(elongation),
        np.float32(1 - shared / perimeter),
        setting.histogram[_bin(level, setting), RANK],
        setting.histogram[_bin(level, setting), DENSITY],
        np.float32((level - regions[r, g.SURROUNDINGS + FAR_MEAN] * each) / (far + FLOOR)),
        log_contrast(regions[r, g.SURROUNDINGS + FAR_GRADIENT] * each),
        log_contrast(np.sqrt(regions[r, g.ROUGHNESS] * each)),
        log(min(totals[r, NEIGHBOURS], 50.0)),
        log_contrast(1 / totals[r, LIKENESS]),
        np.float32(perimeter),  # these two are for the border's terms
        np.float32(spread),
    )
    for term in range(PER_REGION + 2):
        out[r, term] = terms[term]


@kernel
def gather_terms(
    graph: g.Graph, colours: np.ndarray, profiles: np.ndarray, chosen: np.ndarray, setting: Setting
) -> np.ndarray:
    """A column of TERMS for each chosen border."""
    regions, borders, table = graph.regions, graph.borders, setting.histogram
    out = np.empty((len(TERMS), chosen.size), np.float32)
    for row in range(chosen.size):
        border = np.uint64(chosen[row])
        a, b = graph.ends[border, 0], graph.ends[border, 1]
        flipped = regions[a, g.PIXELS] > regions[b, g.PIXELS]
        a, b = (b, a) if flipped else (a, b)
        for term in range(PER_REGION):
            out[term, row] = profiles[a, term]
            out[PER_REGION + term, row] = profiles[b, term]
        length = borders[border, g.LENGTH]
        share = 1 / length
        small, large, difference = colours[a, 0], colours[b, 0], colour_distance(colours, a, b)
        uphill = share if (large > small) != flipped else -share
        height, steepness = borders[border, g.HEIGHT] * share, borders[border, g.STEEPNESS] * share
        ridge, wide_ridge = borders[border, g.RIDGE] * share, borders[border, g.WIDE_RIDGE] * share
        fill, elongation = _shape(regions, a, b, setting)
        hue = (difference - abs(small - large)) / (difference + FLOOR)
        # Blurring flattens an edge, but leaves the slope of uneven lighting as it was.
        flattening = (borders[border, g.SOFT_RISE] - borders[border, g.SOFTER_RISE]) * uphill
        sharpness = max(flattening - FLOOR, 0.0) / (difference + FLOOR)
        bin_a, bin_b = _bin(small, setting), _bin(large, setting)
        terms = (
            log_contrast(difference),
            np.float32((small - large) / (difference + FLOOR)),
            log_contrast(borders[border, g.STEP] * share),
            log_contrast((borders[border, g.ROOT_STEP] * share) ** 2),
            log_contrast(steepness),
            np.float32(signed_log(borders[border, g.RISE] * uphill)),
            np.float32(signed_log(2 * borders[border, g.SOFT_RISE] * uphill)),
            np.float32((height - small) / (abs(height - small) + difference + FLOOR)),
            np.float32((height - large) / (abs(height - large) + difference + FLOOR)),
            np.float32(ridge / (abs(ridge) + steepness / 2 + FLOOR)),
            np.float32(wide_ridge / (abs(wide_ridge) + steepness / 2 + FLOOR)),
            log(length),
            log(length / profiles[a, PER_REGION]),
            log(length / profiles[b, PER_REGION] + 0.002),
            np.float32(fill),
            np.float32(elongation),
            table[_bin((small + large) / 2, setting), DENSITY],
            abs(table[bin_a, CLASS] - table[bin_b, CLASS]),
            abs(table[bin_a, CLASS + 1] - table[bin_b, CLASS + 1]),
            abs(table[bin_a, CLASS + len(CLASS_COUNTS) - 1] - table[bin_b, CLASS + len(CLASS_COUNTS) - 1]),
            np.float32(signed_log(4 * borders[border, g.SOFTER_RISE] * uphill)),
            log(min(1 / (1 / regions[a, g.PIXELS] + 1 / regions[b, g.PIXELS]), LARGEST)),
            log_contrast(profiles[a, PER_REGION + 1] + profiles[b, PER_REGION + 1] + 2 * FLOOR),
            np.float32(hue),
            log(min(sharpness / SHARP + hue + 0.03, 1.0)),
        )
        for term in range(len(BORDER_TERMS)):
            out[2 * PER_REGION + term, row] = terms[term]
        for term in range(len(IMAGE_TERMS)):
            out[2 * PER_REGION + len(BORDER_TERMS) + term, row] = setting.terms[term]
    return out
