"""Rows and columns of whatever a pipeline takes: arrays, sparse matrices, frames or lists."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from .._input import in_memory, to_dense
from .._sklearn import count_rows, take_rows

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

#: The values in one block of rows: 16 MB of float64, which outweighs the cost of a Python call.
_BLOCK_VALUES = 2**21
#: The square of a larger float32 overflows.
_HUGE_SINGLE = 1e19


def _is_frame_of(library: str, X: Any) -> bool:
    return library in sys.modules and isinstance(X, sys.modules[library].DataFrame)


def is_frame(X: Any) -> bool:
    """Tell a pandas or polars frame, without importing either."""
    return _is_frame_of("pandas", X) or _is_frame_of("polars", X)


def has_columns(X: Any) -> bool:
    """Tell a frame or a dense matrix from sparse rows, documents and the like."""
    return is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2)


def as_table(X: Any) -> Any:
    """Return X in a form whose rows can be picked, with its values and names as they are."""
    X = in_memory(X)
    if scipy.sparse.issparse(X):
        return X.tocsr()
    if is_frame(X) or hasattr(X, "iloc") or isinstance(X, np.ndarray):
        return X
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    if len(X) and isinstance(X[0], str | bytes | dict):
        return X
    array = np.asarray(X)
    # One string in a row would turn its numbers into strings.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def take(X: Any, rows: Indices) -> Any:
    """Return the given rows."""
    return take_rows(X, rows)


def spread_out(rows: Indices, most: int) -> Indices:
    """Return at most this many of the row numbers, in order, drawn with a fixed seed."""
    if len(rows) <= most:
        return rows
    # An even stride could fall in step with a cycle in the rows.
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def sample(X: Any, most: int) -> Any:
    """Return at most this many rows."""
    n_rows = count_rows(X)
    return X if n_rows <= most else take(X, spread_out(np.arange(n_rows), most))


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows of this width into blocks of bounded size."""
    height = max(1, _BLOCK_VALUES // max(1, width))
    return (slice(start, min(start + height, n_rows)) for start in range(0, n_rows, height))


def dense(rows: Any) -> Floats:
    """Return a block of numeric rows as a float64 array."""
    return np.asarray(to_dense(rows), dtype=np.float64)


def column(X: Any, index: int) -> NDArray[Any]:
    """Return one column of a frame or a dense matrix."""
    if _is_frame_of("polars", X):
        return np.asarray(X.to_series(index))
    return np.asarray(X.iloc[:, index] if is_frame(X) else X[:, index])


def numbers(X: Any) -> Floats:
    """Return a frame or a dense matrix as floats, with NaN in columns that are not numeric."""
    whole = np.asarray(X)
    if whole.dtype.kind in "fiub":
        return dense(whole)
    values = np.full(X.shape, np.nan)
    for index in range(X.shape[1]):
        entries = column(X, index)
        if entries.dtype == object:
            entries = np.array(entries.tolist())
        if entries.ndim == 1 and entries.dtype.kind in "fiub":
            values[:, index] = entries
    return values


def widened(X: Any) -> Any:
    """Return X in float64 if it holds float32 values so large that scaling them might overflow."""
    if not is_frame(X):
        values = X.data if scipy.sparse.issparse(X) else X
        return X.astype(np.float64) if _is_huge_single(values) else X
    for index, dtype in enumerate(X.dtypes):
        if str(dtype).lower() == "float32" and _is_huge_single(column(X, index)):
            X = with_column(X, index, column(X, index).astype(np.float64))
    return X


def _is_huge_single(values: Any) -> bool:
    is_single = isinstance(values, np.ndarray) and values.dtype == np.float32
    return is_single and bool(np.any(np.abs(values) > _HUGE_SINGLE))


def with_column(X: Any, index: int, values: NDArray[Any]) -> Any:
    """Return a copy of a frame or a dense matrix with one column replaced."""
    if _is_frame_of("polars", X):
        entries = values.tolist() if values.dtype == object else values
        return X.with_columns(sys.modules["polars"].Series(X.columns[index], entries))
    if is_frame(X):
        copy = X.copy()
        copy.isetitem(index, values)
    else:
        copy = X.astype(np.result_type(X, values))
        copy[:, index] = values
    return copy


def frame_like(X: Any, values: Floats, names: Sequence[Any]) -> Any:
    """Return the values as a frame of X's library, with its index."""
    if _is_frame_of("polars", X):
        return sys.modules["polars"].DataFrame(values, schema=list(names), orient="row")
    return sys.modules["pandas"].DataFrame(values, index=X.index, columns=names)
