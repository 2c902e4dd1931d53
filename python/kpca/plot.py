"""Pictures of a fit. They need matplotlib, which the ``plot`` extra installs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from . import _kernels
from ._detector import KernelPCADetector
from ._estimator import ModelEstimator
from ._exact import KernelPCA
from ._nystrom import NystromKernelPCA

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("kpca.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["control_chart", "gamma_grid", "projection", "spectrum"]

#: Numeric labels with more distinct values than this get a colour bar instead of a legend.
_MOST_CLASSES = 20
#: A control chart's axis spans at most these multiples of the limit. Rounding noise below, or a
#: fill value above, would otherwise flatten everything else.
_CHART_RANGE = (1e-4, 1e12)


def projection(
    estimator: ModelEstimator,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Plot the rows of X on two components, coloured by label.

    Parameters
    ----------
    estimator : KernelPCA, NystromKernelPCA or PCoA
        A fitted estimator.
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,) or None, default=None
        Class labels, or numbers for a colour bar.
    components : pair of int, default=(0, 1)
        The components on the two axes, counted from 0.
    ax : matplotlib Axes or None, default=None
        None makes a new figure.

    Returns
    -------
    matplotlib Axes
    """
    return _scatter(estimator, estimator.transform(X), y, components, ax, with_key=True)


def spectrum(estimator: ModelEstimator, *, ax: Axes | None = None) -> Axes:
    """Plot each component's share of the variance, and the running total.

    Parameters
    ----------
    estimator : KernelPCA, NystromKernelPCA or PCoA
        A fitted estimator.
    ax : matplotlib Axes or None, default=None
        None makes a new figure.

    Returns
    -------
    matplotlib Axes
    """
    ratios = estimator.explained_variance_ratio_
    ax = ax or plt.subplots(layout="constrained")[1]
    numbers = np.arange(1, len(ratios) + 1)
    ax.bar(numbers, ratios, label="each component")
    ax.plot(numbers, np.cumsum(ratios), color="C1", marker=".", label="cumulative")
    ax.set(xlabel="component", ylabel="share of the variance in feature space")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()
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
        None is six values, from 0.1 to 30 times the "median" rule's.

    Returns
    -------
    matplotlib Figure
    """
    if not _kernels.has(estimator.kernel, "has_gamma"):
        raise ValueError(f"The kernel {estimator.kernel!r} has no gamma; use one such as rbf.")
    template = clone(estimator).set_params(n_components=2)
    if gammas is None:
        median = _kernels.median_gamma(X, estimator.kernel)
        gammas = [factor * median for factor in (0.1, 0.3, 1, 3, 10, 30)]
    n_columns = min(3, len(gammas))
    n_rows = -(-len(gammas) // n_columns)
    figure = plt.figure(figsize=(3.8 * n_columns, 3.4 * n_rows), layout="constrained")
    for index, gamma in enumerate(gammas):
        scores = template.set_params(gamma=gamma).fit_transform(X)
        ax = figure.add_subplot(n_rows, n_columns, index + 1)
        _scatter(template, scores, y, (0, 1), ax, with_key=index == 0)
        ax.set_title(f"γ = {template.gamma_:.3g}")
    return figure


def control_chart(
    detector: KernelPCADetector, X: Any, *, axes: Sequence[Axes] | None = None
) -> Figure:
    """Plot each statistic against its limit, on a log scale, with the alarms marked.

    Parameters
    ----------
    detector : KernelPCADetector
        A fitted detector.
    X : array-like of shape (n_rows, n_features)
        Rows in order of time. A pandas index of increasing times or numbers labels the axis.
    axes : pair of matplotlib Axes or None, default=None
        One for each statistic. None makes a new figure.

    Returns
    -------
    matplotlib Figure
    """
    statistics, names = detector.statistics(X), ("reconstruction error", "squared distance")
    if axes is None:
        axes = plt.subplots(len(names), sharex=True, figsize=(8, 5), layout="constrained")[1]
    if len(axes) != len(names):
        raise ValueError(f"axes must hold {len(names)} Axes, one a statistic, not {len(axes)}.")
    times, time_name = _times(X, len(statistics))
    for ax, name, values, limit in zip(axes, names, statistics.T, detector.limits_, strict=True):
        _chart_statistic(ax, times, values, limit)
        ax.set_ylabel(name)
    axes[-1].set_xlabel(time_name, parse_math=False)
    return axes[0].figure.figure


def _times(X: Any, n_rows: int) -> tuple[Any, str]:
    """Return the rows' places along a control chart, and the name of that axis."""
    index = X.index if hasattr(X, "iloc") else None
    if index is None or index.dtype.kind not in "Mfiu" or not index.is_monotonic_increasing:
        return np.arange(n_rows), "row"
    if index.dtype.kind == "M":
        # matplotlib would show the times of any zone in UTC.
        return index.tz_localize(None).to_numpy(), str(index.name or "time")
    return index.to_numpy(), str(index.name or "row")


def _chart_statistic(ax: Axes, times: Any, values: Any, limit: float) -> None:
    has_limit = 0 < limit < np.inf
    level = limit if has_limit else np.median(np.abs(values)) or 1.0
    shown, alarms = np.clip(values, *np.multiply(level, _CHART_RANGE)), values > limit
    ax.set_yscale("log")
    ax.plot(times, shown, color="C0", linewidth=0.8, marker="." if len(times) == 1 else "")
    if has_limit:
        ax.axhline(limit, color="black", linestyle="--", linewidth=1, label=f"limit: {limit:.3g}")
    label = f"alarms: {alarms.sum():,} of {len(alarms):,}"
    ax.scatter(times[alarms], shown[alarms], color="C3", s=9, lw=0, zorder=3, label=label)
    if times.dtype.kind == "M":
        dates = ConciseDateFormatter(ax.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(dates)
    # Above the frame, the legend hides no readings.
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _scatter(
    estimator: ModelEstimator,
    scores: Any,
    y: Any,
    components: tuple[int, int],
    ax: Axes | None,
    *,
    with_key: bool,
) -> Axes:
    scores, ratios = np.asarray(scores), estimator.explained_variance_ratio_
    if max(components) >= len(ratios):
        raise ValueError(f"Cannot plot components {components} of a model with {len(ratios)}.")
    labels = np.zeros(len(scores)) if y is None else np.ravel(y)
    if len(labels) != len(scores):
        raise ValueError(f"X has {len(scores)} rows, but y has {len(labels)} labels.")
    ax = ax or plt.subplots(layout="constrained")[1]
    (across, up), classes = scores[:, list(components)].T, np.unique(labels)
    size = float(np.clip(8000 / len(scores), 2, 20))
    if len(classes) > _MOST_CLASSES and labels.dtype.kind in "fiu":
        dots = ax.scatter(across, up, c=labels, s=size, linewidths=0)
        if with_key:
            ax.figure.colorbar(dots, ax=ax)
    else:
        palette = plt.get_cmap("tab10" if len(classes) <= 10 else "tab20")
        for index, label in enumerate(classes):
            colour, members = palette(index % palette.N), labels == label
            ax.scatter(across[members], up[members], color=colour, s=size, lw=0, label=str(label))
        if with_key and 1 < len(classes) <= _MOST_CLASSES:
            ax.legend(markerscale=(30 / size) ** 0.5, ncols=1 + len(classes) // 7, fontsize="small")
    xlabel, ylabel = (f"component {index + 1} ({ratios[index]:.1%})" for index in components)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.locator_params(nbins=5)
    return ax
