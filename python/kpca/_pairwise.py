"""Kernel values in NumPy, for code that reads or overrides scikit-learn's ``_get_kernel``.

A plain fit never comes here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import (
    check_pairwise_arrays,
    linear_kernel,
    manhattan_distances,
    pairwise_kernels,
)
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from ._input import Array, to_dense

#: The kernel values held at one time: 8 MB, which outweighs the cost of a Python call.
_BLOCK_VALUES = 1 << 20


def built_in(
    X: Any, Y: Any, kernel: str, *, gamma: float, degree: float, coef0: float, nu: float
) -> Any:
    """Return k(X, Y), or k(X, X) if Y is None."""
    if kernel in ("tanimoto", "minmax"):
        X, Y = check_pairwise_arrays(X, Y, dtype=np.float64)
        return _tanimoto(X, Y) if kernel == "tanimoto" else _minmax(X, Y)
    if kernel == "matern":
        X, Y = (np.sqrt(gamma) * to_dense(rows) for rows in check_pairwise_arrays(X, Y))
        return Matern(nu=nu)(X, Y)
    if kernel == "chi2":
        # scikit-learn's takes only arrays that it may write to.
        X, Y = (np.array(to_dense(rows)) for rows in check_pairwise_arrays(X, Y))
    if kernel in ("chi2", "laplacian") and gamma == 0:
        # scikit-learn's functions for these two refuse it.
        kernel = "rbf"
    if kernel == "poly":
        return (gamma * linear_kernel(X, Y) + coef0) ** degree
    if kernel == "sigmoid":
        return np.tanh(gamma * linear_kernel(X, Y) + coef0)
    return pairwise_kernels(X, Y, metric=kernel, filter_params=True, gamma=gamma)


def fitted_centerer(kernel: Callable[[Any, Any], Any], rows: Any) -> Any:
    """Return the ``KernelCenterer`` of k(rows, rows), which is summed one block at a time."""
    n_rows = rows.shape[0]
    blocks = gen_batches(n_rows, max(1, _BLOCK_VALUES // n_rows))
    means = np.concatenate([np.mean(kernel(rows[block], rows), axis=1) for block in blocks])
    centerer = KernelCenterer().set_output(transform="default")
    centerer.K_fit_rows_, centerer.K_fit_all_, centerer.n_features_in_ = means, means.mean(), n_rows
    return centerer


def _tanimoto(X: Any, Y: Any) -> Array:
    dots = linear_kernel(X, Y)
    return _ratio(dots, row_norms(X, squared=True)[:, None] + row_norms(Y, squared=True) - dots)


def _minmax(X: Any, Y: Any) -> Array:
    # min(x, y) and max(x, y) are (x + y ∓ |x − y|)/2.
    totals = np.add.outer(np.ravel(X.sum(axis=1)), np.ravel(Y.sum(axis=1)))
    gaps = manhattan_distances(X, Y)
    return _ratio(totals - gaps, totals + gaps)


def _ratio(above: Array, below: Array) -> Array:
    """Divide, with 1 for two empty rows."""
    ratio: Array = np.divide(above, below, out=np.ones_like(above), where=below != 0)
    return ratio
