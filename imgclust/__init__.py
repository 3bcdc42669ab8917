"""Scan segmentation and point clustering."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that a command's --help does not wait for numpy and numba.
_HOMES = {
    "Scan": "scan",
    "imread": "io",
    "read_scan": "io",
    "segment": "segmentation.pipeline",
    "Segmenter": "segmentation.interactive",
    "learn": "segmentation.teaching.teacher",
    "Teacher": "segmentation.teaching.teacher",
    "load_model": "segmentation.teaching.model",
    "Model": "segmentation.teaching.model",
    "classify_regions": "regions.classes",
    "filter_regions": "regions.filters",
    "measure": "regions.measure",
    "overlay": "regions.overlay",
    "pixel_veri": "segmentation.pixel_veri",
    "KMeans": "points.kmeans",
    "MaxCutClustering": "points.maxcut",
    "MSTClustering": "points.mst",
    "SmoothedVERI": "points.smoothed",
    "VERI": "points.veri",
    "VERIClassifier": "points.classifier",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
