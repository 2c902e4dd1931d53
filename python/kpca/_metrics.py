"""PCoA's metrics: those of the extension, and the others, which Python computes block by block."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.utils.extmath import row_norms

from ._callable import CallableKernel
from ._input import Array, to_dense
from ._sklearn import PAIRWISE_BOOLEAN_FUNCTIONS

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
#: The keyword under which SciPy takes what a metric estimates from the data.
_ESTIMATES = {"seuclidean": "V", "mahalanobis": "VI"}
#: The inverse of a correlation matrix with a larger condition number has under six right digits.
_WORST_CONDITION = 1e10
#: A distance below this share of a row's length loses six digits or more in ‖x‖² − 2x·y + ‖y‖².
_CANCELLED = 1e-3


def kernel_name(metric: Any, params: Any) -> str:
    """Return the kernel behind a metric. One with parameters, such as weights, is SciPy's."""
    is_plain = isinstance(metric, str) and (not params or metric == "precomputed")
    return _BUILT_IN.get(metric, CALLED) if is_plain else CALLED


def metric_name(kernel: str) -> str:
    """Undo `kernel_name`, for a built-in metric."""
    return next((metric for metric, name in _BUILT_IN.items() if name == kernel), kernel)


def euclidean_matrix(rows: Any) -> Array:
    """Return the distances between dense or sparse rows, however far they are from the origin."""
    # Centring leaves few pairs to do again, but would fill sparse rows.
    centred = rows - rows.mean(axis=0) if isinstance(rows, np.ndarray) else rows
    matrix: Array = pairwise_distances(centred)
    for row, length in enumerate(row_norms(centred)):
        near = row + 1 + np.flatnonzero(matrix[row, row + 1 :] < _CANCELLED * length)
        if len(near):
            steps = rows[near] - rows[np.full(len(near), row)]
            matrix[row, near] = matrix[near, row] = row_norms(steps)
    return matrix


def estimated_params(metric: Any, given: Any, rows: Any, weights: Array | None) -> dict[str, Any]:
    """Add what a metric estimates from the data, which each block would otherwise do on its own."""
    params: dict[str, Any] = dict(given or {})
    name = _ESTIMATES.get(metric) if isinstance(metric, str) else None
    if name is None or name in params:
        return params
    rows = to_dense(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    if not _can_estimate(rows, weights):
        # The fit will say what is wrong.
        return params
    constant = np.flatnonzero(np.ptp(rows[weights > 0], axis=0) == 0)
    if len(constant):
        raise ValueError(
            f"{metric=} divides by each column's variance, but column {constant[0]} is constant. "
            f"Drop it, or give {name} in metric_params."
        )
    centred = (rows - np.average(rows, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    freedom = weights.sum() - min(1, weights[weights > 0].min())
    if name == "V":
        return params | {name: np.sum(centred**2, axis=0) / freedom}
    return params | {name: _inverse_covariance(centred.T @ centred / freedom)}


def _can_estimate(rows: Any, weights: Array) -> bool:
    has_weights = len(weights) == len(rows) and np.isfinite(weights).all() and weights.min() >= 0
    return bool(has_weights and np.count_nonzero(weights) > 1 and np.isfinite(rows).all())


def _inverse_covariance(covariance: Array) -> Array:
    spreads = np.sqrt(np.diag(covariance))
    if np.linalg.cond(covariance / np.outer(spreads, spreads)) > _WORST_CONDITION:
        raise ValueError(
            "metric='mahalanobis' inverts the covariance matrix, but this one is singular: some "
            "column follows from the others, as with shares that add up to 1 or too few rows. "
            "Drop such columns, or give VI in metric_params."
        )
    return np.linalg.inv(covariance)


class CallableMetric(CallableKernel):
    """A function, or the name of a metric of scikit-learn's or SciPy's."""

    def __init__(self, metric: Any, params: Any, X: Any) -> None:
        super().__init__(metric, params, X)
        self.is_thread_safe = isinstance(metric, str)

    def __call__(self, rows: Any, columns: Any) -> Array:
        """Return the distances between two blocks, column by column; or zeros for one block."""
        if columns is None:
            return np.zeros(self._as_given(rows).shape[0])
        return super().__call__(rows, columns)

    def _matrix(self, X: Any, Y: Any) -> Any:
        metric = self.function
        if isinstance(metric, str):
            # SciPy's metrics take only dense rows.
            X, Y = to_dense(X), to_dense(Y)
        if metric == "jensenshannon":
            # scikit-learn lacks it. Between proportional rows SciPy's can be the root of a
            # rounding error below 0, which is NaN. Rows that have no distance give infinity.
            return np.fmax(cdist(X, X if Y is None else Y, metric, **self.params), 0)
        if metric in PAIRWISE_BOOLEAN_FUNCTIONS:
            # scikit-learn would do the same, with a warning for every block.
            X, Y = X != 0, None if Y is None else Y != 0
        return pairwise_distances(X, Y, metric=metric, **self.params)
