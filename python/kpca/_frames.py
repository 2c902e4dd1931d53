"""A frame's column names, carried into results."""

from typing import Any

from ._sklearn import output_adapter


def as_output(estimator: Any, rows: Any, X: Any, own_names: Any = None) -> Any:
    """Return rows of input space as the frame that ``set_output`` asks for, if X is a frame."""
    is_lazy = hasattr(rows, "dask")
    adapter = output_adapter(estimator) if hasattr(X, "columns") and not is_lazy else None
    if adapter is None:
        return rows
    names = getattr(estimator, "feature_names_in_", own_names)
    if names is None:
        names = [f"x{index}" for index in range(rows.shape[1])]
    names = list(map(str, names) if adapter.container_lib == "polars" else names)
    return adapter.create_container(rows, X, columns=names)
