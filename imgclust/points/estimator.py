"""scikit-learn's estimator conventions and input checks, without importing it.

Some messages keep the phrases that its estimator checks look for.
"""

import inspect
import sys
from numbers import Integral
from typing import Any, Self

import numpy as np

# Beyond these magnitudes, squared distances overflow or vanish.
LARGEST, SMALLEST = 1e140, 1e-140


class Estimator:
    """Parameters are the constructor's arguments, stored untouched; results end in an underscore."""

    n_features_in_: int

    @classmethod
    def _parameters(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters()}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self._parameters():
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._parameters()
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _fit_points(self, X: Any) -> np.ndarray:
        points = as_points(X)
        self.n_features_in_ = points.shape[1]
        return points

    def _new_points(self, X: Any) -> np.ndarray:
        name = type(self).__name__
        if not hasattr(self, "n_features_in_"):
            # Whoever can catch scikit-learn's subclass of ValueError has imported it.
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error(f"this {name} is not fitted yet; call fit first")
        points = as_points(X)
        if points.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {points.shape[1]} features, but {name} is expecting {self.n_features_in_} features as input"
            )
        return points


class Clusterer(Estimator):
    labels_: np.ndarray

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> np.ndarray:
        """Cluster the rows of `X` and return their labels. `y` is ignored."""
        return self.fit(X, y, **options).labels_

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False))


def as_points(X: Any, name: str = "X") -> np.ndarray:
    """Finite, writable, C-contiguous float64 rows: the one array type that the kernels are compiled for."""
    if hasattr(X, "toarray"):
        raise ValueError(f"{name} is sparse; pass {name}.toarray()")
    if np.ma.is_masked(X):
        raise ValueError(f"{name} has masked values; drop or fill them")
    points = np.asarray(X)
    if points.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if points.ndim != 2:
        raise ValueError(f"{name} has shape {points.shape}. Reshape your data to one row for each point")
    if points.size == 0:
        what = "feature" if len(points) else "sample"
        raise ValueError(f"{name} is empty: 0 {what}(s) (shape={points.shape}) while a minimum of 1 is required.")
    points = np.require(points, np.float64, ["C", "A", "W"])
    size = max(-points.min(), points.max())
    if not np.isfinite(size):
        row, column = np.argwhere(~np.isfinite(points))[0]
        raise ValueError(f"{name} holds NaN or infinity, first at {name}[{row}, {column}]")
    if size > LARGEST or 0 < size < SMALLEST:
        raise ValueError(f"{name} reaches {size:.3g}; rescale it to between {SMALLEST:g} and {LARGEST:g}")
    return points


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def cluster_count(n_clusters: Any, points: np.ndarray) -> int:
    if whole_number("n_clusters", n_clusters) > len(points):
        raise ValueError(f"cannot make {n_clusters} clusters of fewer points (n_samples={len(points)})")
    return int(n_clusters)


def number_clusters(groups: np.ndarray) -> np.ndarray:
    """Renumber groups from 0 in order of first member. Outliers, marked -1, stay so."""
    first = np.full(groups.max() + 2, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    numbers = np.full(len(first), -1, np.int32)
    numbers[np.argsort(first[:-1])] = np.arange(len(first) - 1)
    return numbers[groups]
