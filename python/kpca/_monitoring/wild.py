"""Wild values among supposedly normal rows, such as spikes and fill values.

Left in, a few of them would set the limits, and hide every fault smaller than themselves. A value
is wild if a wide gap parts it from the rest of its column. A long tail has no such gap, so it stays
and the false alarm rate holds for it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._sklearn import count_rows
from .tables import Floats, blocks, column, has_columns, numbers, sample, take

#: More rows than this share are a part of the process, however odd they look.
_LARGEST_SHARE = 0.05
#: Beyond the gap, values are this many times as far from the median. A lognormal column of 1,000
#: rows has such a gap about once in 50, and a Gaussian one never.
_GAP = 3
#: This many distinct values that lie as close together as the others are a mode of operation.
_SMALLEST_MODE = 10
#: Enough rows to find a column's median and the start of its tail.
_SAMPLE_ROWS = 10_000


def wild_rows(X: Any) -> NDArray[np.bool_]:
    """Mark the rows that hold a wild value. Only dense, numeric columns are examined."""
    n_rows = count_rows(X)
    is_wild = np.zeros(n_rows, dtype=bool)
    if not has_columns(X) or n_rows * _LARGEST_SHARE < 1 or X.shape[1] == 0:
        return is_wild
    with np.errstate(all="ignore"):
        some = numbers(sample(X, _SAMPLE_ROWS))
        median = _quantile(some, 0.5)
        deviations = np.abs(some - median)
        tail_start = _quantile(deviations, 1 - _LARGEST_SHARE)
        farthest = np.zeros(X.shape[1])
        for block in blocks(*X.shape):
            values = numbers(take(X, np.arange(block.start, block.stop)))
            farthest = np.fmax(farthest, np.fmax.reduce(np.abs(values - median)))
        # In a column that mostly holds one value, such as a flag, every other value looks wild.
        suspects = (_quantile(deviations, 0.5) > 0) & (farthest > _GAP * tail_start)
        for index in np.flatnonzero(suspects):
            offsets = column(X, int(index)).astype(np.float64) - median[index]
            is_wild |= _beyond_the_gap(offsets, tail_start[index])
    return is_wild if is_wild.mean() <= _LARGEST_SHARE else np.zeros_like(is_wild)


def _quantile(values: Floats, level: float) -> Floats:
    """Take each column's quantile, skipping NaN; `nanquantile` loops over columns in Python."""
    counts = np.sum(~np.isnan(values), axis=0)
    positions = (level * np.maximum(counts - 1, 0)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=0), positions[None], axis=0).ravel()


def _beyond_the_gap(offsets: Floats, tail_start: float) -> NDArray[np.bool_]:
    deviations = np.abs(offsets)
    tail = np.sort(np.append(deviations[deviations > tail_start], tail_start))
    gaps = np.flatnonzero(tail[1:] > _GAP * tail[:-1])
    edge = tail[gaps[0]] if len(gaps) else np.inf
    # Infinity is left for the estimator to refuse.
    is_wild: NDArray[np.bool_] = (deviations > edge) & np.isfinite(deviations)
    distinct = np.unique(offsets[is_wild])
    if len(distinct) >= _SMALLEST_MODE and np.ptp(distinct) <= 2 * edge:
        return np.zeros_like(is_wild)
    return is_wild
