"""The cost of removing a border: roughly the log odds that it is a real one."""

import numpy as np

from imgclust.segmentation.evidence import TERMS

ANALYTIC_BIAS = -2.0
ANALYTIC = {
    "difference": 1.8,
    "joint spread": -1.2,
    "small thickness": 0.8,
    "step": 0.7,
    "small outline step": -0.7,
    "joint size": 0.25,
    "small share": -0.35,
    "range": -0.45,
}
ANALYTIC_WEIGHTS = np.array([ANALYTIC.get(name, 0) for name in TERMS], np.float32)


def analytic_cost(terms: np.ndarray) -> np.ndarray:
    return np.einsum("ij,j->i", terms, ANALYTIC_WEIGHTS) + np.float32(ANALYTIC_BIAS)
