"""A subclass's ``_get_kernel``, as a function that the extension calls on blocks of rows."""

import copy
from typing import Any

from . import _input, _kernels
from ._callable import CallableKernel
from ._input import Array
from ._kpca import Model
from ._runtime import run_plainly


class OverriddenKernel(CallableKernel):
    """Its `function` is an unfitted twin of the estimator, out of the reach of ``set_params``."""

    def __init__(self, estimator: Any, X: Any, rows: Any, weights: Array | None) -> None:
        if _kernels.has(estimator.kernel, "is_matrix"):
            raise ValueError(
                f"{type(estimator).__name__}._get_kernel is called on blocks of rows, so it cannot "
                'work with kernel="precomputed". Change the matrix before the fit instead.'
            )
        twin = copy.copy(estimator)
        for earlier_fit in ("_model", "_callable"):
            vars(twin).pop(earlier_fit, None)
        twin.gamma_ = _gamma(estimator, X, rows, weights)
        super().__init__(twin, None, X)

    def _matrix(self, X: Any, Y: Any) -> Any:
        return self.function._get_kernel(X, Y)


def _gamma(estimator: Any, X: Any, rows: Any, weights: Array | None) -> Any:
    """Return γ ahead of the fit, because the method may read ``gamma_``."""
    gamma = estimator.gamma
    if gamma is None or gamma == "auto":
        return 1 / (X if rows is None else rows).shape[1]
    if not isinstance(gamma, str):
        return gamma
    if rows is None:
        raise ValueError(f"With its own _get_kernel, a Dask fit needs a number for {gamma=}.")
    # The smallest fit there is applies the rule as every other does, weights included.
    kernel = estimator.kernel if estimator.kernel in ("laplacian", "chi2") else "rbf"
    smallest = {"kernel": kernel, "n_components": 1, "fit_inverse_transform": False}
    unfitted = Model.nystrom(estimator._checked_params() | smallest, 1, None)
    given = _input.to_extension(rows)
    return run_plainly(lambda call: unfitted.fit(given, weights, call), estimator.n_jobs).gamma
