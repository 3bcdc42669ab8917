"""Draw the pictures of docs/correcting.md. It needs the napari extra and a display, such as xvfb-run's."""

import time

import numpy as np
from PIL import Image
from scipy import ndimage

import imgclust
from scripts.figures.readme import ROOT, captioned

FIGURES = ROOT / "docs" / "figures"
SEED_COLOURS = np.array([[0, 0, 0], [255, 235, 0], [255, 0, 200], [0, 255, 255], [255, 90, 0]], np.uint8)


def faulty_scan():
    """An object in two tones, two objects in almost one, and a faint one, with seeds that say so."""
    y, x = np.indices((160, 300))
    scene = (np.hypot((y - 50) / 32, (x - 70) / 52) < 1) * np.where(x + y / 3 < 85, 50.0, 90)
    scene += (np.hypot((y - 55) / 34, (x - 215) / 62) < 1) * np.where(x + 8 * np.sin(y / 12) < 200, 70, 74)
    scene += (np.hypot(y - 122, x - 140) < 22) * 4
    image = ndimage.gaussian_filter(scene, 1) + np.random.default_rng(0).normal(20, 1.5, scene.shape)
    seeds = np.zeros(scene.shape, np.uint8)
    seeds[50, 40:100], seeds[55, 175], seeds[55, 255], seeds[122, 140] = 1, 2, 3, 4
    return (2 * image).astype(np.uint8), seeds


def draw_correction():
    image, seeds = faulty_scan()
    segmenter, thick = imgclust.Segmenter(image), ndimage.maximum_filter(seeds, 4)
    before, after = (imgclust.overlay(segmenter.labels(n_regions=4, seeds=each), image) for each in (None, seeds))
    painted = np.where(thick[..., None], SEED_COLOURS[thick], image[..., None])
    panels = captioned(before, "before"), captioned(painted, "a stroke and three clicks"), captioned(after, "after")
    Image.fromarray(np.hstack(panels)).save(FIGURES / "correcting.jpg", quality=88)


def draw_napari():
    import napari
    from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer()
    viewer.window.resize(1200, 720)
    viewer.open(ROOT / "images" / "scan.png", plugin="imgclust")
    widget = viewer.window.add_plugin_dock_widget("imgclust")[1]
    widget.paint_seeds.native.click()
    for value, (y, x) in enumerate([(45, 335), (185, 347), (260, 45)], 1):
        for step in range(-16, 17):
            widget.seeds.value.paint((y + 6 * np.sin(step / 7), x + step), value)
    while widget.busy:
        time.sleep(0.05)
        QApplication.processEvents()
    viewer.reset_view()
    QApplication.processEvents()
    shot = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
    shot.convert("RGB").save(FIGURES / "napari.jpg", quality=85)
    viewer.close()


if __name__ == "__main__":
    draw_correction()
    draw_napari()
