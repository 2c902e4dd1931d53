"""Control limits that together flag a given share of normal rows.

A new row exceeds the r-th largest of m values with probability r/(m + 1), whatever their
distribution. Each statistic gets the same r: the one at which the rows among the r largest of
either statistic number rate·(m + 1). Statistics that alarm together thus share their allowance.
"""

import math

import numpy as np

from .._runtime import warn
from .tables import Floats

#: A lower rate than the default was asked for on purpose, and is not traded for a warning.
_LOWEST_NEGOTIABLE_RATE = 0.01
_N_STATISTICS = 2


def check_enough_rows(n_rows: int, rate: float) -> None:
    """Warn or raise if even the largest values of so many rows would alarm too often."""
    needed = math.ceil(_N_STATISTICS / rate) - 1
    if n_rows >= needed:
        return
    shortage = (
        f"false_alarm_rate={rate:g} needs at least {needed} normal rows to set its limits, "
        f"but there are {n_rows}."
    )
    achieved = f"{min(1, _N_STATISTICS / (n_rows + 1)):.1%}"
    if rate < _LOWEST_NEGOTIABLE_RATE:
        raise ValueError(f"{shortage} Give more rows, or ask for a rate above {achieved}.")
    warn(
        f"{shortage} Each limit is the largest value seen, which flags up to {achieved} of normal "
        "rows."
    )


def joint_limits(statistics: Floats, rate: float, floors: Floats) -> Floats:
    """Return one limit for each column of statistics, and none below its floor."""
    n_rows = len(statistics)
    ascending = np.sort(statistics, axis=0)
    # Equal values share the last of their ranks, since a limit flags all of them or none.
    ranks = n_rows - np.array(list(map(np.searchsorted, ascending.T, statistics.T))).T
    # A statistic that stays below its floor never alarms, and leaves the allowance to the other.
    ranks[statistics <= floors] = n_rows
    flagged = np.cumsum(np.bincount(ranks.min(axis=1), minlength=n_rows + 1))
    allowance = rate * (n_rows + 1)
    rank = float(np.searchsorted(flagged, allowance, side="right") - 1)
    if rank < n_rows:
        below, above = flagged[int(rank) : int(rank) + 2]
        if above - below <= _N_STATISTICS:
            rank += (allowance - below) / (above - below)
    level = (n_rows - max(rank, 1)) / max(n_rows - 1, 1)
    limits: Floats = np.maximum(np.quantile(ascending, level, axis=0), floors)
    return limits


def over_limits(statistics: Floats, limits: Floats) -> Floats:
    """Return statistic/limit, which is finite, and above 1 exactly where a limit is exceeded."""
    with np.errstate(over="ignore"):
        ratios = statistics / np.maximum(np.abs(limits), np.finfo(np.float64).tiny)
    # Only a detector pickled by 0.1.0, with an indefinite kernel, can have a negative limit.
    finite: Floats = np.nan_to_num(ratios + 2 * (limits < 0))
    return finite
