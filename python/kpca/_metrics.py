"""PCoA's metrics: those of the extension, and the others, which Python computes block by block."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics import pairwise_distances

from ._callable import CallableKernel
from ._input import Array

#: Each built-in metric's name in the extension's table.
_BUILT_IN = {
    "euclidean": "linear",
    "l2": "linear",
    "manhattan": "manhattan distance",
    "cityblock": "manhattan distance",
    "l1": "manhattan distance",
    "cosine": "cosine distance",
    "braycurtis": "braycurtis distance",
    "jaccard": "jaccard distance",
    "precomputed": "precomputed distance",
}
CALLED = "callable distance"


def kernel_name(metric: Any, params: Any) -> str:
    """Return the kernel behind a metric. One with parameters, such as weights, is SciPy's."""
    is_plain = isinstance(metric, str) and (not params or metric == "precomputed")
    return _BUILT_IN.get(metric, CALLED) if is_plain else CALLED


def metric_name(kernel: str) -> str:
    """Undo `kernel_name`, for a built-in metric."""
    return next((metric for metric, name in _BUILT_IN.items() if name == kernel), kernel)


def _dense(rows: Any) -> Any:
    return rows.toarray() if scipy.sparse.issparse(rows) else rows


def estimated_params(metric: Any, given: Any, rows: Any, weights: Array | None) -> dict[str, Any]:
    """Add what a metric estimates from the data, which each block would otherwise do on its own."""
    params: dict[str, Any] = dict(given or {})
    name = {"seuclidean": "V", "mahalanobis": "VI"}.get(metric) if isinstance(metric, str) else None
    # Bad input is left for the fit to name.
    if name is None or name in params:
        return params
    rows = _dense(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    if (
        len(weights) != len(rows)
        or not np.isfinite(rows).all()
        or weights.min() < 0
        or not weights.any()
    ):
        return params
    centred = (rows - np.average(rows, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    freedom = weights.sum() - min(1, weights[weights > 0].min())
    if name == "V":
        return params | {name: np.sum(centred**2, axis=0) / freedom}
    return params | {name: np.linalg.inv(centred.T @ centred / freedom)}


class CallableMetric(CallableKernel):
    """A function, or the name of a metric of ``pairwise_distances``."""

    def __init__(self, metric: Any, params: Any, X: Any) -> None:
        super().__init__(metric, params, X)
        self.is_thread_safe = isinstance(metric, str)

    def __call__(self, rows: Any, columns: Any) -> Array:
        """Return the distances between two blocks, column by column; or zeros for one block."""
        if columns is None:
            return np.zeros(self._as_given(rows).shape[0])
        return super().__call__(rows, columns)

    def _matrix(self, X: Any, Y: Any) -> Any:
        if isinstance(self.function, str):
            # SciPy's metrics take only dense rows.
            X, Y = _dense(X), _dense(Y)
        return pairwise_distances(X, Y, metric=self.function, **self.params)
