"""The scree plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from sklearn.pipeline import Pipeline

from .._estimator import ModelEstimator
from .._pcoa import PCoA
from .._pipelines import last_step
from ._figure import axis_name, new_figure

#: More bars than this are so thin that rounding to pixels opens false gaps between them.
_MOST_BARS = 40


def spectrum(estimator: ModelEstimator | Pipeline, *, ax: Axes | None = None) -> Axes:
    """Plot each component's share of the variance, and the running total.

    The total has its own scale, on the right. Above 40 components the horizontal axis is
    logarithmic, which keeps the first few apart.

    Parameters
    ----------
    estimator : KernelPCA, NystromKernelPCA or PCoA
        A fitted estimator, or a pipeline that ends in one.
    ax : matplotlib Axes or None, default=None
        None makes a new figure.

    Returns
    -------
    matplotlib Axes
    """
    estimator = last_step(estimator)
    ratios, name = estimator.explained_variance_ratio_, axis_name(estimator)
    ax = ax or new_figure().add_subplot()
    numbers, has_bars = np.arange(1, len(ratios) + 1), len(ratios) <= _MOST_BARS
    if has_bars:
        ax.bar(numbers, ratios, color="C0")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlim(0.4, len(ratios) + 0.6)
    else:
        edges = np.arange(len(ratios) + 1) + 0.5
        ax.stairs(ratios, edges, fill=True, color="C0")
        ax.set(xscale="log", xlim=(0.8, edges[-1]))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:.0f}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    total = ax.twinx()
    total.plot(numbers, np.cumsum(ratios), color="C1", marker="." if has_bars else "")
    total.set_ylim(0, 1.02)
    variance = "variance" if isinstance(estimator, PCoA) else "variance in feature space"
    ax.set_xlabel(name)
    ax.set_ylabel(f"share of the {variance}", color="C0")
    total.set_ylabel("running total", color="C1")
    for side in (ax, total):
        side.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
