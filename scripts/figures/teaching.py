"""Draw the plate in images/plate, teach it from its first well, and make the figure of docs/teaching.md."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from imgclust.cli.segment import main as segment

ROOT = Path(__file__).parents[2]
SIDE, GAP, CAPTION = 240, 6, 24
SMOOTH, SPECKLED = 2, 3
PAINTS = {1: "#2060ff", SMOOTH: "#ff2020", SPECKLED: "#20d020"}


def draw_well(seed, count, side=SIDE, exposure=1.0, fibre=False):
    """Smooth and speckled nuclei of like brightness: the image, its classes, and each nucleus's centre and class."""
    random = np.random.default_rng(seed)
    y, x = np.indices((side, side))
    nearest, classes, nuclei, centres = np.ones((side, side)), np.ones((side, side), np.uint8), [], np.empty((0, 2))
    while len(nuclei) < count:
        centre = random.uniform(8, side - 8, 2)
        if np.linalg.norm(centres - centre, axis=1).min(initial=99) < 22:
            continue
        box = tuple(slice(max(int(at) - 16, 0), int(at) + 17) for at in centre)
        turned = (y[box] - centre[0] + 1j * (x[box] - centre[1])) * np.exp(1j * random.uniform(0, np.pi))
        distance = np.hypot(turned.real / random.uniform(11, 14), turned.imag / random.uniform(9, 11))
        kind = SPECKLED if len(nuclei) % 3 == 0 else SMOOTH
        classes[box][distance < nearest[box]] = kind
        nearest[box] = np.minimum(nearest[box], distance)
        nuclei.append((centre, kind))
        centres = np.vstack([centres, centre])
    grain = ndimage.gaussian_filter(random.normal(size=(side, side)), 1.1)
    light = (classes > 1) * (1 - 0.5 * nearest**4) * np.exp(grain * np.where(classes == SPECKLED, 1.5, 0.2))
    if fibre:
        light += 2.6 * (np.abs(y - 0.45 * x - 50 - 16 * np.sin(x / 35)) < 9)
    image = exposure * (22 + 85 * ndimage.gaussian_filter(light, 0.7) + random.normal(0, 3, light.shape))
    return image.clip(0, 255).round().astype(np.uint8), classes, nuclei


def paint(image, classes, nuclei):
    """A copy with a stroke on seven nuclei, and three on the background."""
    copy = Image.fromarray(image).convert("RGB")
    pen, clear = ImageDraw.Draw(copy), ndimage.minimum_filter(classes == 1, 7)
    for (y, x), kind in nuclei[:7]:
        pen.line([x - 5, y - 4, x + 5, y + 4], PAINTS[kind], 3)
    for row in 40, 120, 200:
        for x in range(30, SIDE - 30):
            if clear[y := round(row + 10 * np.sin(x / 25 + row)), x]:
                pen.rectangle([x - 1, y - 1, x + 1, y + 1], PAINTS[1])
    return copy


def main():
    plate = ROOT / "images" / "plate"
    plate.mkdir(exist_ok=True)
    wells = {"A01": draw_well(1, 24), "A02": draw_well(2, 60, exposure=0.6), "A03": draw_well(3, 0)}
    wells["A04"] = draw_well(4, 20, fibre=True)
    for name, (image, _, _) in wells.items():
        Image.fromarray(image).save(plate / f"{name}.png", optimize=True)
    paint(*wells["A01"]).save(plate / "A01.marks.png", optimize=True)
    with tempfile.TemporaryDirectory() as out:
        segment([str(plate), "--marks", str(plate / "A01.marks.png"), "-o", out])
        panels = {"A01.marks.png": plate / "A01.marks.png"}
        captions = ["A01", "A02: crowded, darker", "A03: empty", "A04: a fibre, not marked"]
        panels |= {caption: Path(out, f"{name}.overlay.png") for caption, name in zip(captions, wells, strict=True)}
        figure = Image.new("RGB", (len(panels) * (SIDE + GAP) - GAP, SIDE + CAPTION), "white")
        for place, (caption, path) in enumerate(panels.items()):
            left = place * (SIDE + GAP)
            figure.paste(Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS), (left, 0))
            ImageDraw.Draw(figure).text((left + 2, SIDE + 4), caption, "black", ImageFont.load_default(15))
    figure.save(ROOT / "docs" / "figures" / "teaching.png", optimize=True)


if __name__ == "__main__":
    main()
