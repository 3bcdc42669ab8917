"""The cost of removing a border: roughly the log odds that it is a real one."""

from typing import NamedTuple

import numpy as np

from imgclust._jit import inline, kernel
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
WIDE_SHARE = -1.8  # the logarithm of a sixth of an outline
SEAM_RAISE = 2.5
LEAST_BASE = -5.0  # how far below this the analytic cost is says nothing more

_ANALYTIC_NETWORK = (np.array([[*(ANALYTIC.get(name, 0) for name in TERMS), ANALYTIC_BIAS]] * 2, np.float32),)


class Rule(NamedTuple):
    """The fitted parts. Without them, merging is analytic and borders stay where merging left them."""

    correction: Network = ()
    placement: Network = ()

    def costs(self, terms: np.ndarray, on_seam: np.ndarray | None = None) -> np.ndarray:
        if not self.correction:
            return evaluate(_ANALYTIC_NETWORK, terms)[0]
        base, low, high = base_and_bounds(terms)
        if on_seam is not None and on_seam.any():
            # The wedges of a disc on a block's corner look like lobes, but a wide, blank seam is no neck.
            high[on_seam & (base == LEAST_BASE) & (terms[_SHARE] > WIDE_SHARE)] = SEAM_RAISE
        return base + np.minimum(np.maximum(evaluate(self.correction, terms)[0], low), high)


def base_and_bounds(terms: np.ndarray) -> tuple[np.ndarray, ...]:
    """The analytic cost, and the least and the most that the network may add to it."""
    return np.maximum(evaluate(_ANALYTIC_NETWORK, terms)[0], LEAST_BASE), *_bounds(terms)


_SIZE, _THICKNESS, _STANDING, _RIM, _SHARE = (
    TERMS.index(f"small {name}") for name in ("size", "thickness", "standing", "rim", "share")
)
_SHARPNESS, _DIFFERENCE, _JOINT_FILL = map(TERMS.index, ("sharpness", "difference", "joint fill"))


@inline
def _ramp(value: float, zero: float, one: float) -> float:
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


@kernel
def _bounds(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network is trusted least where its mistakes, on kinds of scan that it never saw, would cost most.

    One wrong merge of large regions makes a mixed region that then swallows others, so it can lower the cost of a
    sharp, clear border between large regions only a little. And only a neck, which is a small share of a region's
    outline, can be raised from no contrast at all to a border, so that an empty field stays empty.
    """
    low, high = np.empty(terms.shape[1], np.float32), np.empty(terms.shape[1], np.float32)
    for i in range(terms.shape[1]):
        size, thickness, rim, sharpness = terms[_SIZE, i], terms[_THICKNESS, i], terms[_RIM, i], terms[_SHARPNESS, i]
        small = _ramp(size, 6.5, 4.0)  # in logarithms: 660 and 55 pixels
        faint = _ramp(terms[_DIFFERENCE, i], 1.5, -1.5)
        sliver = _ramp(thickness, 0.5, -0.2) * (1 - abs(terms[_STANDING, i]))  # a ramp between two others
        fringe = _ramp(rim, 0.35, 0.5) * _ramp(thickness, 1.5, 0.8)  # where the image ends, a ramp looks sharp
        low[i] = sharpness - 1.2 - 2.8 * small - 4.5 * faint - 4 * sliver - 3 * fringe

        shading = _ramp(sharpness, -2.5, -3.4) * _ramp(size, 5.0, 6.0)
        neck = _ramp(terms[_SHARE, i], -0.5, -1.2) * _ramp(rim, 0.6, 0.3) * _ramp(size, 9.3, 8.3)
        neck *= _ramp(thickness, -0.5, 0.1)  # a sheet or a thread is no lobe,
        neck *= _ramp(terms[_JOINT_FILL, i], -3.45, -3.1)  # and nor are two halves of one ellipse
        high[i] = 1.5 + 2.5 * _ramp(size, 9.0, 7.5) * max(1 - shading, neck) + 5 * neck
    return low, high


def fitted_rule() -> Rule:
    return Rule(*(fitted(name) for name in Rule._fields))
