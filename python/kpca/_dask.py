"""Dask arrays and frames: a Nyström fit as a tree of sums, and lazy row-wise methods."""

import copy
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse
from dask.base import compute
from dask.delayed import delayed

from . import _input, _kpca, _positions
from ._clipping import clipped
from ._cluster import current_client
from ._errors import ComputationError
from ._methods import Method
from ._runtime import run, run_plainly
from ._sklearn import gives_pandas

#: Sums merged by one task. Each takes 4·m² bytes.
_FAN_IN = 4


def fit(estimator: Any, X: Any, sample_weight: Any, function: Any) -> _kpca.Model:
    """Fit with the γ and the landmarks that the same rows in memory would give."""
    params = estimator._checked_params()
    # This refuses workers of another version.
    current_client()
    X = _input.with_known_shape(_whole_rows(X))
    if 0 in X.shape:
        raise ValueError("The input is empty: it needs at least one row and one column.")
    starts = accumulate(X.chunks[0], initial=0)
    pieces = zip(X.to_delayed().ravel(), starts, X.chunks[0], strict=False)
    chunks = [(chunk, start, size) for chunk, start, size in pieces if size]

    weights, n_jobs = _input.check_weights(sample_weight, X.shape[0]), estimator.n_jobs
    params["n_components"] = clipped(params["n_components"], X.shape[0], weights)
    unfitted = estimator._unfitted(params)
    weighed = [
        (chunk, start, None if weights is None else weights[start : start + size])
        for chunk, start, size in chunks
    ]
    gamma_rows, gamma_weights = _kpca.median_sample(X.shape[0], weights)
    sample, gamma_sample, moments = compute(
        _gather(chunks, _kpca.landmark_sample(unfitted, X.shape[0], weights)),
        _gather(chunks, gamma_rows),
        [delayed(_moments)(c, w, n_jobs) for c, _, w in weighed if params["gamma"] == "scale"],
    )
    samples = _input.to_extension(sample), (_input.to_extension(gamma_sample), gamma_weights)
    span = run(
        estimator, lambda call: _kpca.choose_span(unfitted, *samples, moments, call), function
    )

    shared = delayed(span, traverse=False)
    parts = [delayed(_sum)(shared, *part, n_jobs, function) for part in weighed]
    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [delayed(_kpca.merge_sums)(group) for group in groups]
    sums = _compute(parts[0], verbose=estimator.verbose)
    return run(estimator, lambda call: _kpca.solve_sums(unfitted, span, sums, call), function)


def apply(estimator: Any, method: Method, X: Any) -> Any:
    """Return the lazy result of a row-wise method. A later refit does not change it."""
    frozen = copy.copy(estimator)
    frozen.verbose = False
    rows = _whole_rows(X)
    _try_out(frozen, method, X, rows)
    # As in NumPy, the result is float32 only if both the model and the rows are.
    is_single = frozen._model.is_single and rows.dtype.char == "f"
    row_shape = method.row_shape(frozen._model)
    empty = np.empty((0, *row_shape), np.float32 if is_single else np.float64)
    if row_shape and not isinstance(X, da.Array) and gives_pandas(estimator):
        # An index that Dask computes apart from the values may have other partitions or order.
        header = type(X._meta)(empty, X._meta.index)
        task = partial(_apply_partition, frozen, method.compute, X._meta, rows.dtype, empty)
        return X.map_partitions(task, meta=header, enforce_metadata=False)
    shape: dict[str, Any] = (
        {"chunks": (rows.chunks[0], row_shape)} if row_shape else {"drop_axis": 1}
    )
    shared = delayed(frozen, traverse=False)
    return rows.map_blocks(_apply_block, shared, method.compute, empty, meta=empty, **shape)


def _try_out(estimator: Any, method: Method, X: Any, rows: Any) -> None:
    """Raise now what does not depend on the values: wrong names or width, or no such method."""
    trial = np.zeros((1, rows.shape[1])) if isinstance(X, da.Array) else X._meta_nonempty
    zeros = np.zeros(method.check(estimator, trial).shape)
    # A kernel need not be defined at zero, and a user's function is given only the user's rows.
    if estimator._callable is None:
        with suppress(ComputationError):
            estimator._compute(method.compute, zeros)


def _whole_rows(X: Any) -> Any:
    """Return a Dask array that is cut only between rows."""
    if not isinstance(X, da.Array):
        dtype = _input.check_rows(X._meta_nonempty).dtype
        parts = (delayed(_values)(part, X._meta, dtype) for part in X.to_delayed())
        shape = (np.nan, len(X.columns))
        return da.concatenate([da.from_delayed(part, shape, dtype) for part in parts])
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, but this Dask array has {X.ndim} dimensions.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _values(part: Any, header: Any, dtype: Any) -> Any:
    if not len(part):
        return np.empty((0, header.shape[1]), dtype)
    # Dask does not hold a partition to the columns that its frame declares.
    _input.require_names(part, _input.names_of(header))
    return _input.check_rows(part).astype(dtype, copy=False)


def _moments(chunk: Any, weights: Any, n_jobs: int | None) -> list[float]:
    rows = _input.to_extension(_input.check_rows(chunk))
    return run_plainly(lambda call: _kpca.entry_moments(rows, weights, call), n_jobs)


def _gather(chunks: list[tuple[Any, int, int]], rows: list[int]) -> Any:
    indices = np.asarray(rows)
    parts = [
        delayed(_take)(chunk, start, indices[(indices >= start) & (indices < start + size)] - start)
        for chunk, start, size in chunks
    ]
    return delayed(_stack)(parts)


def _take(chunk: Any, start: int, rows: Any) -> Any:
    chunk = _input.check_rows(chunk)
    if not np.isfinite(chunk if isinstance(chunk, np.ndarray) else chunk.data).all():
        raise ValueError(f"The input contains NaN or infinity in the chunk from row {start}.")
    return chunk[rows]


def _stack(parts: list[Any]) -> Any:
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack([scipy.sparse.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def _sum(
    span: bytes, chunk: Any, start: int, weights: Any, n_jobs: int | None, function: Any
) -> bytes:
    rows = _input.to_extension(_input.check_rows(chunk))
    with _positions.rows_as(lambda row: start + row):
        return run_plainly(lambda call: _kpca.sum_rows(span, rows, weights, call), n_jobs, function)


def _compute(task: Any, *, verbose: bool) -> Any:
    if not verbose:
        return task.compute()
    from tqdm.dask import TqdmCallback

    with TqdmCallback(desc="NystromKernelPCA: chunks"):
        return task.compute()


def _apply_partition(
    estimator: Any, compute: Any, header: Any, dtype: Any, empty: Any, part: Any
) -> Any:
    rows = _values(part, header, dtype)
    with _positions.rows_as(lambda row: part.index[row]):
        result = estimator._compute(compute, rows) if len(part) else empty
    return type(part)(result.astype(empty.dtype, copy=False), part.index)


def _apply_block(block: Any, estimator: Any, compute: Any, empty: Any, block_id: Any) -> Any:
    if not block.shape[0]:
        return empty
    # A frame's partitions have no known lengths to count the rows before this one by.
    with _positions.rows_as(lambda row: f"{row} of chunk {block_id[0]}"):
        result = estimator._compute(compute, _input.check_rows(block))
    return result.astype(empty.dtype, copy=False)
