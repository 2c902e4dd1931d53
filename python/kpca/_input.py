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
#: Bits and small counts would take eight times the room as floats.
_NARROW = (*_FLOATS, np.dtype(np.uint8))


def _as_bytes(X: Any) -> Any:
    return X.view(np.uint8) if type(X) is np.ndarray and X.dtype == bool else X


def _is_plain(X: Any, dtypes: tuple[Any, ...] = _FLOATS) -> bool:
    """Tell whether scikit-learn's checks, which outlast a small job, have nothing to do."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in dtypes and X.size > 0


def _plain_values(X: Any) -> Any:
    """Return the array in a pandas frame of one float dtype, or None.

    scikit-learn's checks take microseconds for each column.
    """
    is_frame = isinstance(X, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    if is_frame and X.size > 0 and len(dtypes := set(X.dtypes)) == 1 and dtypes <= set(_FLOATS):
        return X.to_numpy()
    return None


def _is_single(X: Any) -> bool:
    """Tell float32, also where scikit-learn does not: big-endian, or in a polars frame."""
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(X, polars.DataFrame):
        return set(X.dtypes) == {polars.Float32}
    return getattr(getattr(X, "dtype", None), "char", None) == "f"


def _options(X: Any) -> dict[str, Any]:
    dtype = np.float32 if _is_single(X) else _FLOATS
    # Rust finds NaNs, and says where they are.
    return {"accept_sparse": "csr", "dtype": dtype, "ensure_all_finite": False}


def check_rows(X: Any) -> Any:
    """Return a float array or CSR matrix."""
    if _is_plain(X):
        return X
    X = in_memory(X)
    return check_array(X, **_options(X))


def check_training(estimator: Any, X: Any) -> tuple[Any, NDArray[Any] | None]:
    """Return the checked rows and their feature names, leaving the estimator alone."""
    if _is_plain(X := _as_bytes(X), _NARROW):
        return X, None
    notes, X = BaseEstimator(), in_memory(X)
    if (values := _plain_values(X)) is not None:
        return values, names_of(X)
    X = validate_data(notes, X, estimator=estimator, **_options(X))
    return X, getattr(notes, "feature_names_in_", None)


def check_queries(estimator: Any, X: Any) -> Any:
    """Return rows that are checked against the fitted features."""
    is_plain = _is_plain(X := _as_bytes(X), _NARROW)
    fits = not is_plain or X.shape[1] == estimator.n_features_in_
    if is_plain and fits and not hasattr(estimator, "feature_names_in_"):
        return X
    # scikit-learn reports a NaN before a wrong width.
    X = in_memory(X)
    if (values := _plain_values(X)) is not None and X.shape[1] == estimator.n_features_in_:
        validate_data(estimator, X, reset=False, skip_check_array=True)
        return values
    options = _options(X) | {"ensure_all_finite": not fits}
    return validate_data(estimator, X, reset=False, **options)


def check_scores(estimator: Any, X: Any) -> Any:
    """Return checked scores. A frame may have any names, but not the estimator's out of order."""
    if hasattr(X, "columns"):
        names = estimator.get_feature_names_out()
        if set(X.columns) == set(names):
            require_names(X, names)
    return check_rows(X)


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Return a vector of floats, whose length and values the extension checks."""
    if sample_weight is None:
        return None
    weights = np.asarray(in_memory(sample_weight), dtype=np.float64)
    if weights.ndim > 1:
        raise ValueError(
            f"sample_weight must be one-dimensional, but its shape is {weights.shape}."
        )
    return (
        np.require(weights, requirements=["C", "A"]) if weights.ndim else np.full(n_rows, weights)
    )


def names_of(X: Any) -> NDArray[Any] | None:
    """Return the feature names that a fit on X records, without reading its rows."""
    if not hasattr(X, "columns"):
        return None
    notes = BaseEstimator()
    validate_data(notes, _header(X), skip_check_array=True)
    return getattr(notes, "feature_names_in_", None)


def require_names(X: Any, names: NDArray[Any] | None) -> None:
    """Raise what `transform` would, if X has feature names and they are not these."""
    if names is not None and names_of(X) is not None:
        notes = BaseEstimator()
        notes.feature_names_in_ = names
        validate_data(notes, _header(X), reset=False, skip_check_array=True)


def _header(X: Any) -> Any:
    return X._meta if is_dask(X) else X


def in_memory(X: Any) -> Any:
    """Load a Dask collection. NumPy's conversion loses names, and fails on sparse chunks."""
    return X.compute() if is_dask(X) else X


def to_dense(rows: Any) -> Any:
    """Return sparse rows as an array, and dense ones as they are."""
    return rows.toarray() if scipy.sparse.issparse(rows) else rows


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


def with_known_shape(X: Any) -> Any:
    """Return a Dask array whose chunks have known sizes. Finding them takes a pass over it."""
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def is_dask_array(X: Any) -> bool:
    """Tell a Dask array, without importing Dask."""
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_dask(X: Any) -> bool:
    """Tell a Dask array or frame, without importing Dask."""
    frame = getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())
    return is_dask_array(X) or isinstance(X, frame)
