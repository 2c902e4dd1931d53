"""What the pictures share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from .._estimator import ModelEstimator
from .._pcoa import PCoA


class _ShownOnce(Figure):
    """A notebook shows a cell's value and then each open figure, so this one closes when shown.

    Closing it at once would hide it from ``plt.show()``, and from a cell that assigns it.
    """

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if "inline" in plt.get_backend():
            plt.close(self)
        return {}


def new_figure(size: tuple[float, float] | None = None) -> Figure:
    """Return an empty pyplot figure of so many inches."""
    return plt.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)


def axis_name(estimator: ModelEstimator) -> str:
    """Return what the estimator's field calls a column of its scores."""
    return "principal coordinate" if isinstance(estimator, PCoA) else "component"
