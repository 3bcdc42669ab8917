"""Draw images/picture.png: a balloon over a mountain lake, in flat colours."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, SHORE = 768, 512, 352
SKY = ["#2d2a5e", "#4a3572", "#7a4180", "#b4527f", "#e4707a", "#f79a72", "#fdc57e"]
RANGES = [("#c9668a", 262, 62), ("#8d4f88", 296, 50), ("#563c78", 330, 34)]  # colour, mean level, roughness
STRIPES = ["#e8403a", "#fff3d6", "#1fa5a0", "#fff3d6"]
LAKE, NIGHT, LIGHT = (36, 48, 104), "#17183a", "#fff3d6"


def ridge(rng, level, roughness):
    """A mountain range, by displacing midpoints."""
    ys = level + rng.uniform(-roughness, roughness, 7) * 0.7
    for step in range(1, 5):
        ys = np.interp(np.arange(2 * len(ys) - 1) / 2, np.arange(len(ys)), ys)
        ys[1::2] += rng.uniform(-roughness, roughness, len(ys) // 2) * 0.48**step
    return [(0, HEIGHT), *zip(np.linspace(0, WIDTH, len(ys)), ys, strict=True), (WIDTH, HEIGHT)]


def draw_sky(draw, rng):
    xs = np.arange(0, WIDTH + 1, 2)
    draw.rectangle((0, 0, WIDTH, HEIGHT), SKY[0])
    for band, color in enumerate(SKY[1:]):
        ys = 62 + 36 * band + 7 * np.sin(xs / 90 + 1.7 * band) + 3 * np.sin(xs / 37 + band)
        draw.polygon([(0, HEIGHT), *zip(xs, ys, strict=True), (WIDTH, HEIGHT)], color)
    for x, y in rng.integers(4, (WIDTH, 84), (36, 2)):
        draw.circle((x, y), 1, LIGHT)
    draw.circle((486, 226), 66, "#fdc57e")
    draw.circle((486, 226), 52, LIGHT)


def draw_balloon(draw, x, y, radius):
    angle = np.linspace(0, 0.93 * np.pi, 80)
    half = radius * np.sin(angle) * (1 - 0.3 * (angle / np.pi) ** 3) + 0.06 * radius * angle / np.pi
    ys = y - radius * np.cos(angle) + 0.42 * radius * (angle / np.pi) ** 4
    seams = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 10))
    for gore in range(9):
        left, right = (list(zip(x + half * seam, ys, strict=True)) for seam in seams[gore : gore + 2])
        draw.polygon(left + right[::-1], STRIPES[gore % 4])
    basket = ys[-1] + 0.2 * radius
    for side in (-1, 1):
        draw.line((x + side * half[-1], ys[-1], x + side * 0.1 * radius, basket), NIGHT)
    draw.rectangle((x - 0.12 * radius, basket, x + 0.12 * radius, basket + 0.17 * radius), NIGHT)


def draw_pine(draw, x, y, height):
    draw.rectangle((x - height / 50, y - height / 4, x + height / 50, y + 20), NIGHT)
    for tier in range(6):
        top, half = y - height * (1 - 0.125 * tier), height * (0.07 + 0.028 * tier)
        draw.polygon([(x, top), (x + half, top + height / 4), (x - half, top + height / 4)], NIGHT)


def reflect(picture):
    """Fill the lake with a darker, rippled copy of what is above it."""
    pixels = np.array(picture)
    for depth in range(HEIGHT - SHORE):
        ripple = round((1 + depth / 22) * np.sin(9 * np.log1p(depth / 4)))
        columns = np.clip(np.arange(WIDTH) + ripple, 0, WIDTH - 1)
        pixels[SHORE + depth] = 0.58 * pixels[SHORE - 1 - depth * 5 // 4, columns] + 0.42 * np.array(LAKE)
    return Image.fromarray(pixels)


def main():
    rng = np.random.default_rng(4)
    picture = Image.new("RGB", (WIDTH, HEIGHT))
    draw = ImageDraw.Draw(picture)
    draw_sky(draw, rng)
    for color, level, roughness in RANGES:
        draw.polygon(ridge(rng, level, roughness), color)
    picture = reflect(picture)
    draw = ImageDraw.Draw(picture)
    draw_balloon(draw, 214, 122, 66)
    draw_balloon(draw, 636, 132, 24)
    draw.ellipse((-170, 462, 250, 600), NIGHT)
    draw.ellipse((600, 478, 920, 590), NIGHT)
    for x, y, height in [(24, 468, 200), (84, 468, 150), (136, 478, 104), (690, 490, 96), (742, 484, 146)]:
        draw_pine(draw, x, y, height)
    picture.save(Path(__file__).parents[2] / "images" / "picture.png", optimize=True)


if __name__ == "__main__":
    main()
