"""The cost of removing a border: roughly the log odds that it is a real one."""

from typing import NamedTuple

import numpy as np

from imgclust.segmentation.evidence import TERMS
from imgclust.segmentation.network import Network, evaluate, fitted

ANALYTIC_BIAS = -1.9
ANALYTIC = {
    "difference": 1.8,
    "joint spread": -1.2,
    "small thickness": 0.8,
    "step": 0.7,
    "small outline step": -0.7,
    "joint size": 0.25,
    "small share": -0.35,
    "range": -0.45,
    "sharpness": 1.5,
}
MAX_RAISE = 10.0
_SIZE, _SHARPNESS, _DIFFERENCE = map(TERMS.index, ("small size", "sharpness", "difference"))

_ANALYTIC_NETWORK = (np.array([[*(ANALYTIC.get(name, 0) for name in TERMS), ANALYTIC_BIAS]] * 2, np.float32),)


class Rule(NamedTuple):
    """The fitted parts. Without them, merging is analytic and borders stay where merging left them."""

    correction: Network = ()
    placement: Network = ()

    def costs(self, terms: np.ndarray) -> np.ndarray:
        costs = evaluate(_ANALYTIC_NETWORK, terms)[0]
        if self.correction:
            costs += np.minimum(np.maximum(evaluate(self.correction, terms)[0], -leeway(terms)), MAX_RAISE)
        return costs


def leeway(terms: np.ndarray) -> np.ndarray:
    """How far the network may lower a cost.

    One wrong merge of large regions makes a mixed region that then swallows others, and a network makes such merges
    on kinds of scan that it never saw. So it has little say over a sharp, clear border between large regions.
    """
    smallness = np.minimum(np.maximum(6.5 - terms[_SIZE], 0), 2.5)
    faintness = np.maximum(1.5 - terms[_DIFFERENCE], 0)
    return 1.5 + smallness + 1.5 * faintness - terms[_SHARPNESS]


def fitted_rule() -> Rule:
    return Rule(*(fitted(name) for name in Rule._fields))
