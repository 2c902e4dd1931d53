"""Where an exact fit's passes run: in this process, on a Dask cluster, or over a Dask matrix."""

import mmap
from contextlib import AbstractContextManager, closing, nullcontext
from numbers import Integral
from typing import Any

import numpy as np

from . import _input, _kernels
from ._clipping import clipped
from ._kpca import Model
from ._runtime import Call, run

#: A matrix of fewer rows is 8 MB at most, and is gathered in less time than one pass takes.
_LEAST_ROWS = 1000


def is_memory_map(X: Any) -> bool:
    """Tell whether an array, or the one that it views, lies in a file."""
    return isinstance(X, mmap.mmap) or (isinstance(X, np.ndarray) and is_memory_map(X.base))


def stays_in_chunks(X: Any, params: dict[str, Any]) -> bool:
    """Tell whether X is a Dask matrix that a fit can use without gathering it."""
    if not (
        _input.is_dask(X) and _kernels.has(params["kernel"], "is_matrix") and hasattr(X, "chunks")
    ):
        return False
    # The dense solver needs all of it in one place.
    iterates = (
        isinstance(params["n_components"], Integral) and params.get("eigen_solver") != "dense"
    )
    return iterates and X.ndim == 2 and not X.shape[0] < _LEAST_ROWS


def fit_chunks(
    estimator: Any, params: Any, X: Any, sample_weight: Any, with_scores: bool
) -> tuple[Model, Any]:
    """Fit to a precomputed Dask array."""
    from ._chunked import ChunkedMatrix
    from ._cluster import current_client

    X = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
    # The extension reads only the shape and the precision of this.
    stand_in = np.broadcast_to(np.zeros((), "f4" if X.dtype.char == "f" else "f8"), X.shape)
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed matrix must be square, but its shape is {X.shape}.")
    weights = _input.check_weights(sample_weight, X.shape[0])
    params["n_components"] = clipped(params["n_components"], X.shape[0], weights)
    unfitted: Model = estimator._unfitted(params)
    # Rows of little weight need a pass of their own for their scores.
    has_scores = with_scores and weights is None
    with closing(ChunkedMatrix(X, params, current_client())) as matrix:
        return run(
            estimator,
            lambda call: unfitted.fit_on(matrix, stand_in, weights, has_scores, call),
            None,
        )


def workers(estimator: Any, X: Any, function: Any) -> AbstractContextManager[Any]:
    """Return the workers that can share the tiles of X's rows, or None, for a ``with`` block."""
    has_tiles = not _kernels.has(estimator._kernel_name(), "is_matrix")
    if _input.is_dask(X) and has_tiles and hasattr(estimator, "cache_size"):
        from ._cluster import SharedTiles, current_client

        if (client := current_client()) is not None:
            return closing(SharedTiles(client, estimator.cache_size, estimator.n_jobs, function))
    return nullcontext()


def fit_rows(
    unfitted: Model, workers: Any, rows: Any, weights: Any, with_scores: bool, call: Call
) -> tuple[Model, Any]:
    """Return the fitted model, and the scores if they are wanted."""
    if workers is not None:
        return unfitted.fit_on(workers, rows, weights, with_scores, call)
    if with_scores:
        return unfitted.fit_transform(rows, weights, call)
    return unfitted.fit(rows, weights, call), None
