"""A kernel given as a Python function. The extension calls it one block of rows at a time."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import gen_batches

from . import _input, _kpca
from ._input import Array

#: A call costs as much as dozens of values, so the diagonal is read from blocks of so many rows.
_DIAGONAL_ROWS = 16


class CallableKernel:
    """The function and its parameters as they were at the fit."""

    is_thread_safe = False

    def __init__(self, function: Any, params: Any, X: Any) -> None:
        """X is the caller's own training input, whose dtype the function will get."""
        self.function = function
        self.params = dict(params or {})
        X = X._meta if _input.is_dask(X) else X
        values = X.tocsr().data if scipy.sparse.issparse(X) else np.asarray(X)
        # As a string, which skops needs no trust for.
        self.dtype: str = values.dtype.str if values.dtype.kind in "biuf" else "float64"
        if (
            values.dtype.kind in "iu"
            and max(-int(values.min(initial=0)), values.max(initial=0)) > 2**53
        ):
            raise ValueError("Integers beyond 2**53 would lose bits; pass X.view(np.uint8).")

    def __call__(self, rows: Any, columns: Any) -> Array:
        """Return the values between two blocks, column by column; or each row's with itself."""
        X = self._as_given(rows)
        if columns is None:
            blocks = gen_batches(X.shape[0], _DIAGONAL_ROWS)
            values = np.concatenate([self._matrix(X[block], None).diagonal() for block in blocks])
        else:
            values = self._matrix(X, None if columns is rows else self._as_given(columns))
        return np.ravel(np.asarray(values, dtype=np.float64), order="F")

    def _as_given(self, rows: Any) -> Any:
        """Return rows in the caller's dtype, unless it cannot hold them, as with scores."""
        X = _input.from_extension(rows)
        with np.errstate(all="ignore"):
            given = X.astype(self.dtype)
        return X if (given != X).sum() else given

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
    state["_callable"] = CallableKernel(old.function, old.params, old.rows)
