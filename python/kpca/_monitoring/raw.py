"""The columns that go into a pipeline, as opposed to those that reach its last step."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import Floats, column, numbers, sample, take, with_column

#: Values to try in a column's place: they cut its range into steps of about 0.2 σ.
_MOST_CHOICES = 32
#: Enough rows to find each column's range and common levels.
_SAMPLE_ROWS = 10_000
#: Rows on which a column is changed, to see whether the pipeline reads it.
_PROBE_ROWS = 4
#: Each column costs a call of the pipeline. Wider rows are spectra or images, with no stray IDs.
_MOST_PROBES = 300


class RawColumns:
    """The range of each raw column, and some of its values."""

    def __init__(self, X: Any, *, with_choices: bool) -> None:
        X = sample(X, _SAMPLE_ROWS)
        values = numbers(X)
        self.low, self.high = np.fmin.reduce(values), np.fmax.reduce(values)
        self.is_watched = self.high > self.low
        indices = range(X.shape[1] if with_choices else 0)
        self.choices = [_choices(column(X, index), values[:, index]) for index in indices]

    def forget(self, columns: set[int]) -> None:
        """Keep nothing of these columns. They may hold names or IDs, and a detector is stored."""
        for index in columns:
            self.low[index] = self.high[index] = np.nan
            self.is_watched[index], self.choices[index] = False, np.empty(0)

    def ignore_unread(self, X: Any, measure: Callable[[Any], Floats]) -> None:
        """Stop watching columns that have no effect on the measure, such as a dropped counter."""
        if len(self.choices) > _MOST_PROBES:
            return
        some = sample(X, _PROBE_ROWS)
        twice = take(some, np.tile(np.arange(some.shape[0]), 2))
        for index in np.flatnonzero(self.is_watched):
            ends = np.repeat(self.choices[index][[0, -1]], some.shape[0])
            at_low, at_high = np.split(measure(with_column(twice, int(index), ends)), 2)
            self.is_watched[index] = not np.allclose(at_low, at_high)

    def overshoots(self, X: Any) -> Floats:
        """Return the squared number of ranges by which each value lies outside its column's range.

        It keeps the distance unbounded behind a step that clips, such as `QuantileTransformer`.
        Behind a plain scaler it is always the smaller of the two.
        """
        values = numbers(X)
        outside = np.fmax(np.fmax(self.low - values, values - self.high), 0)
        ranges = np.where(self.is_watched, self.high - self.low, np.inf)
        squares: Floats = np.fmax(outside / ranges, 0) ** 2
        return squares


def _choices(entries: NDArray[Any], as_numbers: Floats) -> NDArray[Any]:
    """Pick values that did occur, since an encoder may refuse any other."""
    known = np.flatnonzero(np.isfinite(as_numbers))
    if len(known) == 0:
        common = Counter(map(str, entries)).most_common(_MOST_CHOICES)
        position = {str(entry): index for index, entry in enumerate(entries)}
        return entries[[position[level] for level, _ in common]]
    distinct, first = np.unique(as_numbers[known], return_index=True)
    picks = np.unique(np.linspace(0, len(distinct) - 1, _MOST_CHOICES).round().astype(np.intp))
    return entries[known[first[picks]]]
