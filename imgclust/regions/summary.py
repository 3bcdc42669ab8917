"""One row of figures for a whole image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

PERCENTS = (10, 50, 90)
NEEDS = ("pixels", "size", "unit", "diameter")  # of the table's columns


def summarise(table: Mapping[str, np.ndarray], pixel_count: int) -> dict[str, Any]:
    """The count, area fraction and size quantiles of `measure`'s table. Without regions, quantiles are None."""
    sizes, diameters = table["size"], table["diameter"]
    row: dict[str, Any] = {
        "count": len(sizes),
        "area_fraction": float(table["pixels"].sum() / pixel_count),
        "total_size": float(sizes.sum()),
        "unit": str(table["unit"][0]) if len(sizes) else "",
    }
    for name, values, weights in ("size_p%d", sizes, None), ("d%d", diameters, None), ("d%d_by_size", diameters, sizes):
        method: Any = "linear" if weights is None else "inverted_cdf"
        found = np.percentile(values, PERCENTS, method=method, weights=weights).tolist() if len(sizes) else [None] * 3
        row |= {name % percent: value for percent, value in zip(PERCENTS, found, strict=True)}
    return row
