"""Scans with truth, and reading them from a data folder."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

# Truth below 0. From OTHER down, a pixel lies in none of the outlined regions. From TISSUE down it is not background
# either, and there is a border between any two such values.
UNKNOWN, OTHER, TISSUE, DARK_TISSUE = -1, -2, -3, -4
UNLABELLED = 65535  # in a truth file
FUNDUS, FAT, LUNG, NUCLEUS = 500, 501, 502, 1000  # labels that are added here. A nucleus has its cell's and this more
# In these kinds a few materials fill the subject. The first is the one that the others are darker or brighter than.
MATERIALS = dict.fromkeys(("mrisim", "mr_tissues", "mr_dressed", "head", "brain", "tem_axon_myelin"), (2, 1, 3))
MATERIALS |= {"retina_fives": (FUNDUS, 1), "sem_axon_myelin": (1, 2), "sem_nasa_superalloy": (1, 2), "stained": (1, 2)}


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


def shades_of(kind: str, truth: np.ndarray, light: np.ndarray) -> np.ndarray:
    """0 in a scan's middle material, -1 in a darker one and 1 in a brighter. NaN where it has no such materials."""
    shades = np.full(truth.shape, np.nan, np.float32)
    if kind == "stained":
        truth = (truth > 0) * (1 + truth // NUCLEUS)
    parts = [truth == label for label in MATERIALS.get(kind, ())]
    if parts and parts[0].any():
        for part in filter(np.any, parts):
            shades[part] = np.sign(light[part].mean() - light[parts[0]].mean())
    return shades


def completed(case: Case) -> Case:
    """Add what is plain to see but not outlined: a body and the air round it, CT's fat and lungs, cell walls."""
    truth = case.truth
    if case.kind.startswith(("ct_", "mr_", "cxr_", "us_", "oct_", "retina_")) and (truth == OTHER).any():
        truth = np.where(truth == OTHER, _body(case), truth)
    elif (unknown := truth == UNKNOWN).any() and not unknown.all():
        depth, nearest = ndimage.distance_transform_edt(unknown, return_indices=True)
        truth = np.where(ndimage.maximum_filter(depth, 15) > 7, truth, truth[tuple(nearest)])
    return case._replace(truth=truth)


def _body(case: Case) -> np.ndarray:
    """Rough truth from thresholds. It has a border only where the image crosses one steeply."""
    values = ndimage.gaussian_filter(case.image.mean(-1), 1)
    raw, ct = case.image.dtype == np.uint16, case.kind.startswith("ct_")  # raw is HU + 1024
    low, high = (0, 3000) if raw else np.quantile(values, [0.01, 0.99])
    if ct and not raw and _is_disc(seen := values > low + 0.1 * (high - low)):  # padding, which is darker than air
        low = np.quantile(values[seen], 0.05)
    level = low + 0.17 * (high - low)
    if ct and not raw:
        level = max(level, threshold_otsu(values.clip(low, np.quantile(values, 0.93))))
    slope = np.hypot(*np.gradient(values))
    steep = ndimage.maximum_filter(slope, 5) > 0.035 * (high - low)
    faint = ndimage.binary_opening((values > low + 0.25 * (high - low)) & (values <= level), iterations=3)
    body = ndimage.binary_fill_holes(faint | (values > level))
    near = ndimage.binary_fill_holes(ndimage.maximum_filter(values > low + 0.4 * (level - low), 5))
    truth = np.where(body, FUNDUS if case.kind.startswith("retina_") else TISSUE, np.where(near, OTHER, 0))
    if case.kind.startswith(("ct_", "mr_", "retina_")):  # the skin, where there is plainly air beyond it
        truth[~body & steep & ndimage.maximum_filter(~near, 9)] = 0
    air = ndimage.label(~body)[0]
    truth[~body & ~np.isin(air, air[np.ix_([0, -1], [0, -1])])] = OTHER  # such as a lung that the frame cuts
    if raw:
        truth[body & (values > 830) & (values < 990) & (ndimage.minimum_filter(values, 5) > 700)] = FAT
        truth[body & (values < level)] = LUNG
    elif ct:
        truth[(truth == TISSUE) & (values < level)] = DARK_TISSUE
        truth[body & ~steep & (np.abs(values - level) < 0.06 * (high - low))] = OTHER
    return truth.astype(np.int16)


def _is_disc(mask: np.ndarray) -> bool:
    y, x = np.ogrid[-1 : 1 : mask.shape[0] * 1j, -1 : 1 : mask.shape[1] * 1j]
    return bool((mask == (y * y + x * x < 1)).mean() > 0.96)
