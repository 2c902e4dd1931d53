"""A kernel given as a Python function. The extension calls it one block of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from . import _input, _kpca
from ._input import Array


class CallableKernel:
    """The function and its parameters as they were at the fit."""

    def __init__(self, function: Callable[..., float], params: Any) -> None:
        self.function = function
        self.params = dict(params or {})

    def __call__(self, rows: Any, columns: Any) -> Array:
        """Return the values between two blocks, column by column; or each row's with itself."""
        X = _input.from_extension(rows)
        if columns is None:
            values = [self._matrix(X[i : i + 1], None).item() for i in range(X.shape[0])]
        else:
            values = self._matrix(X, None if columns is rows else _input.from_extension(columns))
        return np.ravel(np.asarray(values, dtype=np.float64), order="F")

    def _matrix(self, X: Any, Y: Any) -> Any:
        return pairwise_kernels(X, Y, metric=self.function, **self.params)


def migrate(state: dict[str, Any]) -> None:
    """Move the rows and the learned inverse that 0.1.0 pickled beside a model into it."""
    old: Any = state.get("_callable")
    if not hasattr(old, "rows"):
        return
    learned = None
    if old.ridge is not None:
        learned = old.scores, old.ridge.dual_coef_.astype(np.float64), old.mean.tolist()
    rows = _input.to_extension(old.rows)
    state["_model"] = _kpca.with_training_rows(state["_model"], rows, learned)
    state["_callable"] = CallableKernel(old.function, old.params)
