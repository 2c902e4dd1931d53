"""Data as users hold it, turned into what the extension takes."""

import sys
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

Array = NDArray[np.floating[Any]]
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def _is_plain(X: Any) -> bool:
    """Tell whether scikit-learn's checks, which outlast a small job, have nothing to do."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOATS and X.size > 0


def _options(X: Any) -> dict[str, Any]:
    # Big-endian float32 is float32 too. Rust finds NaNs, and says where they are.
    is_single = getattr(getattr(X, "dtype", None), "char", None) == "f"
    dtype = np.float32 if is_single else _FLOATS
    return {"accept_sparse": "csr", "dtype": dtype, "ensure_all_finite": False}


def check_rows(X: Any) -> Any:
    """Return a float array or CSR matrix."""
    return X if _is_plain(X) else check_array(X, **_options(X))


def check_training(estimator: Any, X: Any) -> tuple[Any, NDArray[Any] | None]:
    """Return the checked rows and their feature names, leaving the estimator alone."""
    if _is_plain(X):
        return X, None
    notes = BaseEstimator()
    X = validate_data(notes, X, estimator=estimator, **_options(X))
    return X, getattr(notes, "feature_names_in_", None)


def check_queries(estimator: Any, X: Any) -> Any:
    """Return rows that are checked against the fitted features."""
    is_plain = _is_plain(X)
    fits = not is_plain or X.shape[1] == estimator.n_features_in_
    if is_plain and fits and not hasattr(estimator, "feature_names_in_"):
        return X
    # scikit-learn reports a NaN before a wrong width.
    options = _options(X) | {"ensure_all_finite": not fits}
    return validate_data(estimator, X, reset=False, **options)


def to_extension(X: Any) -> Any:
    """Return checked rows as an aligned array, or as the parts of a CSR matrix."""
    if isinstance(X, np.ndarray):
        return X if X.flags.aligned else X.copy()
    parts = (X.data, X.dtype), (X.indices, np.uintp), (X.indptr, np.uintp)
    return *(np.require(part, dtype, ["C", "A"]) for part, dtype in parts), X.shape[1]


def from_extension(rows: Any) -> Any:
    """Undo `to_extension`."""
    if not isinstance(rows, tuple):
        return rows
    data, indices, indptr, width = rows
    return scipy.sparse.csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, width))


def is_dask_array(X: Any) -> bool:
    """Tell without importing Dask."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)
