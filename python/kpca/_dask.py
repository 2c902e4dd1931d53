"""Dask arrays: a Nyström fit as a tree of sums, and lazy row-wise methods."""

import copy
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from dask.base import compute
from dask.delayed import delayed

from . import _input, _kpca
from ._runtime import run

if TYPE_CHECKING:
    from ._base import BaseKernelPCA

#: Sums merged by one task. Each takes 4·m² bytes.
_FAN_IN = 4


def fit(estimator: "BaseKernelPCA", X: Any) -> _kpca.Model:
    """Fit with the γ and the landmarks that the same rows in memory would give."""
    params = estimator._checked_params()
    unfitted = estimator._unfitted(params)
    X = _whole_rows(X)
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise ValueError("The input is empty: it needs at least one row and one column.")
    # An empty chunk would make Dask's variance NaN.
    X = X.rechunk({0: tuple(size for size in X.chunks[0] if size)})
    starts = accumulate(X.chunks[0], initial=0)
    chunks = list(zip(X.to_delayed().ravel(), starts, X.chunks[0], strict=False))

    uses_scale = params["gamma"] == "scale" and params["kernel"] in ("rbf", "poly")
    sample, gamma_sample, variance = compute(
        _gather(chunks, _kpca.landmark_sample(unfitted, X.shape[0])),
        _gather(chunks, _kpca.median_sample(X.shape[0])),
        # Offsets from one entry give constant data a variance of exactly 0.
        (X.astype(np.float64) - X[0, 0]).var() if uses_scale else 0.0,
    )
    resolved = unfitted
    if variance > 0:
        resolved = estimator._unfitted(params | {"gamma": 1 / (X.shape[1] * variance)})
    samples = _input.to_extension(sample), _input.to_extension(gamma_sample)
    span = run(estimator, lambda call: _kpca.choose_span(resolved, *samples, call))

    shared = delayed(span, traverse=False)
    parts = [delayed(_sum)(shared, chunk, estimator.n_jobs) for chunk, _, _ in chunks]
    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [delayed(_kpca.merge_sums)(group) for group in groups]
    sums = _compute(parts[0], verbose=estimator.verbose)
    return run(estimator, lambda call: _kpca.solve_sums(unfitted, span, sums, call))


def apply(estimator: "BaseKernelPCA", method: str, X: Any) -> Any:
    """Return the lazy result of a row-wise method. A later refit does not change it."""
    X = _whole_rows(X)
    frozen = copy.copy(estimator)
    frozen.verbose = False
    # One row shows any mismatch now, and tells the shape and dtype of the result.
    row = np.zeros((1, X.shape[1]), X.dtype)
    meta = frozen._apply(method, row)
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    shared = delayed(frozen, traverse=False)
    return X.map_blocks(_apply_block, shared, method, meta[:0], meta=meta[:0], **shape)


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, but this Dask array has {X.ndim} dimensions.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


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
    is_sparse = scipy.sparse.issparse(parts[0])
    return scipy.sparse.vstack(parts, format="csr") if is_sparse else np.concatenate(parts)


def _sum(span: bytes, chunk: Any, n_jobs: int | None) -> bytes:
    return _kpca.sum_rows(span, _input.to_extension(_input.check_rows(chunk)), (n_jobs, None))


def _compute(task: Any, *, verbose: bool) -> Any:
    if not verbose:
        return task.compute()
    from tqdm.dask import TqdmCallback

    with TqdmCallback(desc="NystromKernelPCA: chunks"):
        return task.compute()


def _apply_block(block: Any, estimator: "BaseKernelPCA", method: str, empty: Any) -> Any:
    return estimator._compute(method, _input.check_rows(block)) if block.shape[0] else empty
