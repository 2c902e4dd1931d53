"""Rows on two components."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import _kernels
from .._estimator import ModelEstimator
from .._exact import KernelPCA
from .._labels import require_row_order
from .._nystrom import NystromKernelPCA
from .._pipelines import last_step
from ._figure import axis_name, new_figure
from ._layers import add_key, add_layer

#: The warnings that a large γ draws from an exact fit and from a Nyström one.
_GAMMA_WARNINGS = r"gamma=\S+ is too large|\d+% of the variance lies outside"


def projection(
    estimator: ModelEstimator | Pipeline,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Plot the rows of X on two components, coloured by label.

    Parameters
    ----------
    estimator : KernelPCA, NystromKernelPCA or PCoA
        A fitted estimator, or a pipeline that ends in one.
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,) or None, default=None
        Class labels, or numbers for a colour bar. Beyond 40 classes, the rarest are grey.
    components : pair of int, default=(0, 1)
        The components on the two axes, counted from 0.
    ax : matplotlib Axes or None, default=None
        None makes a new figure. Rows that are added to an earlier projection get a new marker
        with a black edge, and each class keeps its colour.
    label : str or None, default=None
        The name of these rows in the legend.
    **style
        For matplotlib's ``scatter``, such as ``color``, ``marker``, ``s`` and ``alpha``.

    Returns
    -------
    matplotlib Axes
    """
    count = last_step(estimator).n_components_
    if len(components) != 2 or not all(0 <= index < count for index in components):
        raise ValueError(f"Cannot plot components {components} of a model with {count}.")
    points = np.asarray(estimator.transform(X))[:, list(components)]
    labels, is_new = _labels(X, y, len(points)), ax is None
    ax = ax or new_figure().add_subplot()
    add_layer(ax, points, labels, _categories(y), label, style)
    _name_axes(ax, last_step(estimator), components)
    add_key(ax, may_widen=is_new)
    return ax


def gamma_grid(
    estimator: KernelPCA | NystromKernelPCA,
    X: Any,
    y: Any = None,
    *,
    gammas: Sequence[float | str] | None = None,
) -> Figure:
    """Fit a copy of the estimator for each γ, and plot their first two components side by side.

    Parameters
    ----------
    estimator : KernelPCA or NystromKernelPCA
        With a kernel that has a γ. It is left as it is.
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,) or None, default=None
        Class labels, or numbers for a colour bar.
    gammas : sequence of float or str, or None, default=None
        None is six values, from 0.1 to 30 times the "median" rule's. They are meant to reach
        too far, so the fits do not warn that they are too large.

    Returns
    -------
    matplotlib Figure
    """
    if not _kernels.has(getattr(estimator, "kernel", None), "has_gamma"):
        raise ValueError(f"{estimator!r} has no gamma; use a kernel such as rbf.")
    template = clone(estimator).set_params(n_components=2, fit_inverse_transform=False)
    with warnings.catch_warnings():
        if gammas is None:
            median = _kernels.median_gamma(X, estimator.kernel)
            gammas = [factor * median for factor in (0.1, 0.3, 1, 3, 10, 30)]
            warnings.filterwarnings("ignore", _GAMMA_WARNINGS, UserWarning)
        if len(gammas) == 0:
            raise ValueError("gammas is empty; give at least one value, or None.")
        n_columns = min(3, len(gammas))
        n_rows = -(-len(gammas) // n_columns)
        figure = new_figure((3.8 * n_columns, 3.4 * n_rows))
        for index, gamma in enumerate(gammas):
            points = np.asarray(template.set_params(gamma=gamma).fit_transform(X))
            ax = figure.add_subplot(n_rows, n_columns, index + 1)
            add_layer(ax, points, _labels(X, y, len(points)), _categories(y), None, {})
            _name_axes(ax, template, (0, 1))
            ax.set_title(f"γ = {template.gamma_:.3g}")
    add_key(figure.axes[n_columns - 1], may_widen=True)
    return figure


def _categories(y: Any) -> list[Any]:
    """Return the classes of a pandas categorical or a polars Enum, in its own order."""
    dtype = getattr(y, "dtype", None)
    has_order = type(dtype).__name__ in ("CategoricalDtype", "Enum")
    return list(y.dtype.categories) if has_order else []


def _labels(X: Any, y: Any, n_rows: int) -> Any:
    require_row_order(X, y, "y")
    labels = None if y is None else np.asarray(y).ravel()
    if labels is not None and len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(labels)} labels.")
    return labels


def _name_axes(ax: Axes, estimator: ModelEstimator, components: tuple[int, int]) -> None:
    name, ratios = axis_name(estimator), estimator.explained_variance_ratio_
    xlabel, ylabel = (f"{name} {index + 1} ({ratios[index]:.1%})" for index in components)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.locator_params(nbins=5)
