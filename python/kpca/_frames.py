"""A frame's column names and index, carried into results."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from ._distances import has_ids
from ._input import is_dask
from ._sklearn import gives_pandas, output_adapter


def as_output(estimator: Any, rows: Any, X: Any, own_names: Any = None) -> Any:
    """Return rows of input space as the frame that ``set_output`` asks for, if X is a frame."""
    adapter = output_adapter(estimator) if hasattr(X, "columns") else None
    if adapter is None:
        return rows
    names = getattr(estimator, "feature_names_in_", own_names)
    if names is None:
        names = [f"x{index}" for index in range(rows.shape[1])]
    if is_dask(X):
        return _named(rows, names) if gives_pandas(estimator) else rows
    names = list(map(str, names) if adapter.container_lib == "polars" else names)
    return adapter.create_container(rows, X, columns=names)


def keeping_index(method: Any) -> Callable[..., Any]:
    """Let a method that ``set_output`` wraps keep the index of a Dask frame or ``DistanceMatrix``.

    scikit-learn's wrapper knows only pandas' index, and loads a lazy result.
    """

    @wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        is_lazy = hasattr(X, "columns") and is_dask(X)
        if not (is_lazy or has_ids(X)) or not gives_pandas(self):
            return method(self, X, *args, **kwargs)
        if is_lazy and method.__name__ == "fit_transform" and not hasattr(self, "partial_fit"):
            # A fit that cannot stream loads the rows anyway. This fixes their order for the index.
            X = X.persist()
        scores = method.__wrapped__(self, X, *args, **kwargs)
        if not hasattr(scores, "columns"):
            index = X.index.compute() if is_lazy else list(X.ids)
            scores = import_module("pandas").DataFrame(scores, index)
        return _named(scores, self.get_feature_names_out())

    return wrapper


def _named(frame: Any, names: Any) -> Any:
    frame.columns = list(names)
    return frame
