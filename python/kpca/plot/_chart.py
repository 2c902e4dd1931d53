"""The detector's control chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from .._detector import KernelPCADetector
from ._figure import new_figure

#: A control chart's axis spans at most these multiples of the limit. Rounding noise below, or a
#: fill value above, would otherwise flatten everything else.
_CHART_RANGE = (1e-4, 1e12)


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
        axes = list(new_figure((8, 5)).subplots(len(names), sharex=True, squeeze=False).flat)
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
