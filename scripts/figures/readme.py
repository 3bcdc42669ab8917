"""Draw the README's two pictures into docs/figures/."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import codec
import imgclust

ROOT = Path(__file__).resolve().parents[2]
HEIGHT = 240


def captioned(pixels, text):
    image = Image.fromarray(pixels).convert("RGB")
    image = image.resize((round(image.width * HEIGHT / image.height), HEIGHT), Image.Resampling.LANCZOS)
    panel = Image.new("RGB", (image.width, HEIGHT + 26), "white")
    panel.paste(image)
    ImageDraw.Draw(panel).text((6, HEIGHT + 4), text, "black", ImageFont.load_default(15))
    return panel


def main():
    figures = ROOT / "docs" / "figures"
    scan = imgclust.imread(ROOT / "images" / "scan.png")
    labels = imgclust.segment(scan)
    panels = captioned(scan, "scan.png"), captioned(imgclust.overlay(labels, scan), f"{labels.max()} regions")
    Image.fromarray(np.hstack(panels)).save(figures / "segment.jpg", quality=88)

    stages = list(codec.stages(codec.encode(imgclust.imread(ROOT / "images" / "photo.png"), psnr=32)))
    shown = [stages[colors - 1] for colors in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64) if colors <= len(stages)]
    first, *later = (captioned(stage.image, f"K = {stage.colors}, {stage.nbytes:,} bytes") for stage in shown)
    first.save(figures / "stages.gif", save_all=True, append_images=later, duration=[500] * len(later) + [2500], loop=0)


if __name__ == "__main__":
    main()
