"""Reconstruction-based contributions: how far the statistics fall if one feature alone is mended.

The distance's fall has a formula. The reconstruction error's is found by a line search along the
feature, and only for rows where that error alarms: elsewhere it has no fault to point at.
"""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.exceptions import NotFittedError

from .._errors import ComputationError
from .._input import check_rows
from .._sklearn import count_rows
from .limits import over_limits
from .monitor import OVERFLOW, Monitor
from .raw import RawColumns
from .tables import Floats, Indices, blocks, dense, take, with_column

#: Points across a column's range, under 1 σ apart, from the best of which the search starts.
_GRID_POINTS = 9
#: Halvings of the grid's step. Five end within 0.4% of the range, below a sensor's usual noise.
_HALVINGS = 5
#: The features searched in each row, as ranked by a pre-image, or by the distance alone.
_SHORTLIST, _BLIND_SHORTLIST = 8, 64


def contributions(monitor: Monitor, X: Any, limits: Floats) -> Floats:
    """Return each feature's contribution to each row, in multiples of the limits."""
    if count_rows(X) == 0:
        return np.empty((0, len((monitor.raw or monitor.distance).low)))
    statistics = monitor.statistics(X)
    if monitor.raw is not None and not monitor.keeps_columns:
        return _by_substitution(monitor, monitor.raw, X, statistics, limits)
    rows = check_rows(monitor.prepare(X))
    shares = np.empty(rows.shape)
    for block in blocks(*rows.shape):
        with np.errstate(over="ignore", invalid="ignore"):
            falls = monitor.distance.contributions(rows[block])
            if monitor.raw is not None:
                raw_rows = take(X, np.arange(block.start, block.stop))
                falls = np.maximum(falls, monitor.raw.overshoots(raw_rows))
            shares[block] = np.fmin(falls / limits[1], OVERFLOW)
    alarms = np.flatnonzero(statistics[:, 0] > limits[0])
    for block in blocks(len(alarms), rows.shape[1]):
        chosen = alarms[block]
        features = _shortlist(monitor, rows[chosen], shares[chosen])
        for feature in features.T:
            falls = statistics[chosen, 0] - _lowest_errors(monitor, rows[chosen], feature)
            ratios = over_limits(np.maximum(falls, 0), np.abs(limits[0]))
            shares[chosen, feature] += np.minimum(ratios, OVERFLOW)
    return shares


def _shortlist(monitor: Monitor, rows: Any, linear_shares: Floats) -> Indices:
    """Return the features that are worth a search, for each row."""
    ranking = np.argsort(-linear_shares, axis=1)
    if rows.shape[1] <= _SHORTLIST:
        return ranking
    rows = monitor.rescaled(rows)
    try:
        moves = np.abs(dense(rows) - monitor.unnamed_model().denoise(rows))
    except (AttributeError, ComputationError, NotFittedError, ValueError):
        return ranking[:, :_BLIND_SHORTLIST]
    # The distance's first suspect always gets a search.
    np.put_along_axis(moves, ranking[:, :1], np.inf, axis=1)
    return np.argsort(-moves, axis=1)[:, :_SHORTLIST]


def _lowest_errors(monitor: Monitor, rows: Any, feature: Indices) -> Floats:
    """Minimise each row's error over its own feature's normal range: a grid, then bisection."""
    low, high = monitor.distance.low[feature], monitor.distance.high[feature]
    best, lowest = low, np.full(len(feature), np.inf)

    def attempt(values: Floats) -> None:
        nonlocal best, lowest
        errors = monitor.errors(_with_entries(rows, feature, values))
        best, lowest = np.where(errors < lowest, values, best), np.minimum(errors, lowest)

    for values in np.linspace(low, high, _GRID_POINTS):
        attempt(values)
    step = (high - low) / (_GRID_POINTS - 1)
    for _ in range(_HALVINGS):
        step = step / 2
        for values in np.clip([best - step, best + step], low, high):
            attempt(values)
    return lowest


def _with_entries(rows: Any, feature: Indices, values: Floats) -> Any:
    """Return a copy of the rows, with one entry of each replaced."""
    cells = np.arange(len(feature)), feature
    if not scipy.sparse.issparse(rows):
        changed = rows.astype(np.float64)
        changed[cells] = values
        return changed
    rows = scipy.sparse.csr_array(rows, dtype=np.float64)
    marks = scipy.sparse.csr_array((np.ones(len(feature)), cells), shape=rows.shape)
    return rows - rows.multiply(marks) + scipy.sparse.csr_array((values, cells), shape=rows.shape)


def _by_substitution(
    monitor: Monitor, raw: RawColumns, X: Any, statistics: Floats, limits: Floats
) -> Floats:
    """Try known values in each raw column, for a pipeline that mixes, drops or encodes columns."""
    ratios = np.minimum(over_limits(statistics, limits), OVERFLOW)
    counts = np.column_stack([ratios[:, 0] > 1, np.ones(len(ratios))])
    shares = np.zeros(X.shape)
    width = max(X.shape[1], len(monitor.distance.low))
    for index, choices in enumerate(raw.choices):
        if not len(choices):
            continue
        for block in blocks(len(ratios), width * len(choices)):
            chosen = np.arange(block.start, block.stop)
            repeated = take(X, np.repeat(chosen, len(choices)))
            trials = with_column(repeated, index, np.tile(choices, len(chosen)))
            mended = np.minimum(over_limits(monitor.statistics(trials), limits), OVERFLOW)
            falls = ratios[block, None] - mended.reshape(len(chosen), len(choices), -1)
            shares[block, index] = (np.maximum(falls.max(axis=1), 0) * counts[block]).sum(axis=1)
    return shares
