"""Where an exact fit's passes run: in this process, on a Dask cluster, or over a Dask matrix."""

import mmap
from contextlib import AbstractContextManager, closing, nullcontext
from numbers import Integral
from typing import Any

import numpy as np

from . import _input, _kernels
from ._kpca import Model
from ._runtime import Call

#: A matrix of fewer rows is 8 MB at most, and is gathered in less time than one pass takes.
_LEAST_ROWS = 1000


def is_memory_map(X: Any) -> bool:
    """Tell whether an array, or the one that it views, lies in a file."""
    return isinstance(X, mmap.mmap) or (isinstance(X, np.ndarray) and is_memory_map(X.base))


def stays_in_chunks(X: Any, params: dict[str, Any]) -> bool:
    """Tell whether X is a Dask matrix that a fit can use without gathering it."""
    if not (_input.is_dask_array(X) and _kernels.has(params["kernel"], "is_matrix")):
        return False
    # The dense solver needs all of it in one place.
    iterates = (
        isinstance(params["n_components"], Integral) and params.get("eigen_solver") != "dense"
    )
    return iterates and X.ndim == 2 and not X.shape[0] < _LEAST_ROWS


def stand_in(X: Any) -> Any:
    """Return a Dask matrix's shape and precision, as an array of zeros that takes no memory."""
    return np.broadcast_to(np.zeros((), "f4" if X.dtype.char == "f" else "f8"), X.shape)


def workers(X: Any, params: dict[str, Any], function: Any) -> AbstractContextManager[Any]:
    """Return what makes the passes outside the extension, or None, for a ``with`` block."""
    if not _input.is_dask(X):
        return nullcontext()
    from ._chunked import ChunkedMatrix
    from ._cluster import SharedTiles, current_client

    if stays_in_chunks(X, params):
        return closing(ChunkedMatrix(X, params, current_client()))
    if _kernels.has(params["kernel"], "is_matrix") or (client := current_client()) is None:
        return nullcontext()
    return closing(SharedTiles(client, params["cache_size"], params["n_jobs"], function))


def fit_rows(
    unfitted: Model, workers: Any, rows: Any, weights: Any, with_scores: bool, call: Call
) -> tuple[Model, Any]:
    """Return the fitted model, and the scores if they are wanted."""
    if workers is not None:
        return unfitted.fit_on(workers, rows, weights, with_scores, call)
    if with_scores:
        return unfitted.fit_transform(rows, weights, call)
    return unfitted.fit(rows, weights, call), None
