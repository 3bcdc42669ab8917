"""The cost of removing a border: roughly the log odds that it is a real one."""

from typing import NamedTuple

import numpy as np

from imgclust.segmentation.evidence import TERMS
from imgclust.segmentation.network import Network, evaluate, fitted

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
MAX_CORRECTION = 10.0

_ANALYTIC_NETWORK = (np.array([[*(ANALYTIC.get(name, 0) for name in TERMS), ANALYTIC_BIAS]] * 2, np.float32),)


class Rule(NamedTuple):
    """The fitted parts. Without them, merging is analytic and borders stay where merging left them."""

    correction: Network = ()
    placement: Network = ()

    def costs(self, terms: np.ndarray) -> np.ndarray:
        costs = evaluate(_ANALYTIC_NETWORK, terms)[0]
        if self.correction:
            costs += np.minimum(np.maximum(evaluate(self.correction, terms)[0], -MAX_CORRECTION), MAX_CORRECTION)
        return costs


def fitted_rule() -> Rule:
    return Rule(*(fitted(name) for name in Rule._fields))
