"""The folds whose held-out rows set the limits."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils.extmath import row_norms

from .._input import check_rows
from .._sklearn import count_rows
from .monitor import Monitor
from .tables import Indices, spread_out, take

#: A model of this many rows errs on new ones about as much as a model of all of them.
_MOST_TRAINING_ROWS = 50_000
#: Held-out rows beyond the limits, in each fold: 5 folds then fix the rate to about 3% of itself.
_ENOUGH_ALARMS = 200
#: On Digits sorted by class, runs of 3 catch nearly as much as shuffled rows do, and runs of 8 a
#: third less. Shorter runs raise the false alarms on Tennessee Eastman's other runs.
_SHORTEST_RUN = 3
#: Runs in each fold, so that every fold samples the whole table.
_FEWEST_RUNS = 5
#: Doubling the lag multiplies an AR(1) series' variogram by 1 + ρ, where ρ is the correlation at
#: that lag. Runs therefore grow until ρ is under 0.25.
_STILL_RISING = 1.25
#: Pairs of rows that fix a median squared distance to a few percent.
_VARIOGRAM_PAIRS = 2000


def folds(
    cv: Any, X: Any, y: Any, groups: Any, usable: NDArray[np.bool_], rate: float, monitor: Monitor
) -> Iterator[tuple[Indices, Indices]]:
    """Yield each fold's training and held-out rows: usable ones, and a bounded number."""
    if isinstance(cv, Integral):
        splits = _dealt_runs(X, int(cv), monitor)
    else:
        splits = check_cv(cv).split(X, y, groups)
    every_row, most_held_out = np.arange(len(usable)), enough_rows(rate)
    for split in splits:
        train, test = (every_row[part][usable[part]] for part in split)
        if len(test):
            yield spread_out(train, _MOST_TRAINING_ROWS), spread_out(test, most_held_out)


def enough_rows(rate: float) -> int:
    """Return the number of rows beyond which one fold's quantile gains little."""
    return max(_MOST_TRAINING_ROWS, math.ceil(_ENOUGH_ALARMS / rate))


def _dealt_runs(X: Any, n_folds: int, monitor: Monitor) -> Iterator[tuple[Indices, Indices]]:
    """Deal runs of consecutive rows out to the folds, like cards."""
    n_rows = count_rows(X)
    if n_rows < n_folds:
        raise ValueError(f"cv={n_folds} needs at least {n_folds} rows, but n_samples={n_rows}.")
    length = _run_length(X, max(1, n_rows // (_FEWEST_RUNS * n_folds)), monitor)
    fold_of_row = np.arange(n_rows) // length % n_folds
    for fold in range(n_folds):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)


def _run_length(X: Any, longest: int, monitor: Monitor) -> int:
    """Return about the lag at which the rows' variogram levels off.

    Shorter runs would leave each row of a time series a near twin among the training rows. Longer
    ones would hold out whole groups of a sorted table, whose variogram is level from the start.
    """
    starts = spread_out(np.arange(count_rows(X) - longest), _VARIOGRAM_PAIRS)

    def rows_at(lag: int) -> Any:
        return monitor.rescaled(check_rows(monitor.prepare(take(X, starts + lag))))

    firsts = rows_at(0).astype(np.float64)

    def variogram(lag: int) -> float:
        return float(np.median(row_norms(rows_at(lag) - firsts, squared=True)))

    lag, level = 1, variogram(1)
    while 2 * lag <= longest:
        earlier, level = level, variogram(2 * lag)
        if level <= _STILL_RISING * earlier:
            break
        lag *= 2
    return min(max(lag, _SHORTEST_RUN), longest)
