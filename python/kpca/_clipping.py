"""A count of components above the number of rows is cut down to it, as in scikit-learn."""

from numbers import Integral
from typing import Any

import numpy as np

from ._input import Array


def clipped(n_components: Any, n_rows: int, weights: Array | None = None) -> Any:
    """Return ``n_components`` for a fit on so many rows, of which those of no weight drop out."""
    if not isinstance(n_components, Integral):
        return n_components
    kept = n_rows if weights is None else int(np.count_nonzero(weights))
    # With no rows left, the extension should blame the rows and not the count.
    return min(int(n_components), max(kept, 1))
