"""Scans with truth, and reading them from a data folder."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

# Truth below 0. A pixel that is OTHER or TISSUE lies in none of the outlined regions, and TISSUE is not background.
UNKNOWN, OTHER, TISSUE = -1, -2, -3
UNLABELLED = 65535  # in a truth file


class Case(NamedTuple):
    kind: str
    image: np.ndarray  # channels last
    truth: np.ndarray  # 0 is the background
    instances: bool = False  # two regions may be of one material
    spacing: tuple[float, ...] | None = None


def read_sets(data: Path, part: str) -> dict[str, list[Case]]:
    """The sets in `data/part`, each a folder of NAME.truth.png beside NAME.png or NAME.jpg."""
    listed = data / "corpus" / "KINDS.json"
    facts = json.loads(listed.read_text()) if listed.exists() else {}
    sets: dict[str, list[Case]] = {}
    for path in sorted((data / part).glob("*/*.truth.png")):
        kind = path.parent.name
        about = facts.get(kind, {"complete": True, "labels": "instances" if kind in ("nuclei", "em") else "classes"})
        (source,) = path.parent.glob(path.name.replace(".truth.png", ".???"))
        truth = np.array(Image.open(path)).astype(np.int32)
        truth[truth == UNLABELLED] = UNKNOWN
        if not about["complete"]:
            truth[truth == 0] = OTHER
        image = np.array(Image.open(source)).reshape(*truth.shape, -1)[..., :3]
        sets.setdefault(kind, []).append(Case(kind, image, truth.astype(np.int16), about["labels"] == "instances"))
    return sets


def as_tissues(case: Case) -> Case:
    """A T1 brain whose outlines leave out the sulci, stripped, and relabelled by thresholds between its tissues."""
    values = ndimage.gaussian_filter(case.image.mean(-1), 0.5)
    grey, white = (np.median(values[case.truth == tissue]) for tissue in (2, 3))
    brain = ndimage.binary_fill_holes(ndimage.binary_closing(case.truth > 0, iterations=4) | (case.truth > 0))
    brain |= ndimage.binary_dilation(brain, iterations=2) & (values < grey)
    truth = brain * (1 + np.digitize(values, [0.75 * grey, (grey + white) / 2]))
    return Case("mr_tissues", case.image * brain[..., None], truth.astype(np.int16))


def completed(case: Case) -> Case:
    """Add what is plain to see but not outlined: a body and the air round it, raw CT's fat and lungs, cell walls."""
    truth = case.truth.copy()
    if case.kind.startswith(("ct_", "mr_", "cxr_", "us_", "oct_", "retina_")) and (truth == OTHER).any():
        values = ndimage.gaussian_filter(case.image.mean(-1), 1)
        raw = case.image.dtype == np.uint16  # HU + 1024
        low, high = (0, 3000) if raw else np.quantile(values, [0.01, 0.99])
        body = ndimage.binary_fill_holes(values > low + 0.17 * (high - low))
        near = ndimage.binary_fill_holes(ndimage.maximum_filter(values > low + 0.07 * (high - low), 5))
        free = truth == OTHER
        truth[free & body] = 500 if case.kind.startswith("retina_") else TISSUE
        truth[free & ~near] = 0
        if raw:
            truth[free & body & (values > 830) & (values < 990) & (ndimage.minimum_filter(values, 5) > 700)] = 500
            truth[free & body & (values < 450)] = 501
    elif (unknown := truth == UNKNOWN).any() and not unknown.all():
        depth, nearest = ndimage.distance_transform_edt(unknown, return_indices=True)
        truth = np.where(ndimage.maximum_filter(depth, 15) > 7, truth, truth[tuple(nearest)])
    return case._replace(truth=truth)
