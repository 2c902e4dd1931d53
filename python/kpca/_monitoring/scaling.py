"""A common scale for the columns, so that neither units nor long tails decide a kernel's distances.

Each column goes through an increasing, piecewise linear map: the mean of a value's place in the
column's range and of its rank. By σ, a long tail would lie far from everything, and its errors
would set the limit. By range alone, the bulk would shrink to a point; by rank alone, nothing would
lie outside. Gaps between modes are then widened, and long tails shortened. The map keeps 0 at 0, so
that sparse rows stay sparse.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from .. import _input
from .._sklearn import Estimator
from .distance import Distance
from .tables import Floats, dense, sample

#: Enough rows to find each column's range and quantiles.
_SAMPLE_ROWS = 10_000
#: The straight pieces that stand for the rank. In benches/detectors.py, more gain nothing.
_PIECES = 8
#: A gap between modes of operation takes this share of the range. Unlike one in a tail, it is also
#: wider than the span of this many values on either side.
_NARROWEST_GAP, _SMALLEST_MODE = 0.05, 10
#: Ranks close a gap, so it is widened again. With 4, the middle of a gap of 12 σ is seen beside
#: five columns of noise; with 2 it is not.
_GAP_WEIGHT = 4
#: The first or the last piece is a long tail if its range takes more of the scale than a Gaussian's
#: does. The longer it is, the shorter it is then made, because the fewer rows fill its far end.
_LONG_TAIL = 0.16
#: Each ranked column costs a Python call, and among more than these no single one matters.
_MOST_RANKED = 1000
#: More columns than this that are mostly zero are counts of words, taxa or the like, in one unit.
_MOST_UNRELATED = 100
#: Far beyond any kernel's reach, and its square is still finite.
_FARTHEST = 1e100


class CommonScale(Estimator):
    """The first step of the detector's default estimator. Its results are float64."""

    def fit(self, X: Any, y: Any = None) -> "CommonScale":
        """Find each column's map."""
        rows, names = _input.check_training(self, X)
        rows = _input.check_rows(sample(rows, _SAMPLE_ROWS)).copy()
        # The next step says where such a value is.
        np.nan_to_num(rows.data if scipy.sparse.issparse(rows) else rows, False, 0, 0, 0)
        columns, n_rows = Distance(rows), rows.shape[0]
        ranges = np.where(columns.varies, columns.high - columns.low, np.abs(columns.high))
        ranges[ranges == 0] = 1

        # The share of rows in which a column is off its usual value.
        moving = np.asarray((rows != 0).sum(axis=0)).ravel() / n_rows
        has_zeros, is_filled = moving < 1, moving > 0.5
        filled = dense(rows[:, is_filled])
        moving[is_filled] = np.mean(filled != np.median(filled, axis=0), axis=0)
        # A column that seldom moves, such as a border pixel, is a long tail too.
        self.units_ = ranges / np.clip(2 * moving, 1 / n_rows, 1)
        is_ranked = columns.varies & (moving > 0.5)
        if np.sum(is_count := columns.varies & ~is_filled) > _MOST_UNRELATED:
            self.units_[has_zeros] = np.maximum(ranges[has_zeros], ranges[is_count].max())
            is_ranked &= ~has_zeros

        self.ranked_ = np.flatnonzero(is_ranked & (is_ranked.sum() <= _MOST_RANKED))
        self.units_[self.ranked_] *= 2
        scaled = dense(rows[:, self.ranked_]) / self.units_[self.ranked_]
        self.knots_ = [_knots(values) for values in scaled.T]
        self.n_features_in_ = rows.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names
        return self

    def transform(self, X: Any) -> Any:
        """Put rows on the common scale. NaN stays NaN."""
        return self.apply(_input.check_queries(self, X))

    def apply(self, rows: Any) -> Any:
        """Transform an array or a CSR matrix that has been checked."""
        rows = _copy(rows)
        entries, units = self._entries(rows)
        is_finite = np.isfinite(entries)
        with np.errstate(over="ignore"):
            entries /= units
        np.clip(entries, -_FARTHEST, _FARTHEST, out=entries, where=is_finite)
        for values, (points, ranks) in self._ranked(rows):
            values += np.interp(values, points, ranks)
        return rows.tocsr() if scipy.sparse.issparse(rows) else rows

    def inverse_transform(self, X: Any) -> Any:
        """Take rows on the common scale back to their own units."""
        rows = _copy(_input.check_rows(X))
        for values, (points, ranks) in self._ranked(rows):
            values -= np.interp(values, points + ranks, ranks)
        entries, units = self._entries(rows)
        entries *= units
        return rows.tocsr() if scipy.sparse.issparse(rows) else rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _entries(self, rows: Any) -> tuple[Floats, Floats]:
        """Return a view of all the stored values, and their units."""
        if scipy.sparse.issparse(rows):
            return rows.data, np.repeat(self.units_, np.diff(rows.indptr))
        return rows, self.units_

    def _ranked(self, rows: Any) -> Iterator[tuple[Floats, Floats]]:
        """Yield a view of each ranked column's stored values, with its knots."""
        is_sparse = scipy.sparse.issparse(rows)
        for at, knots in zip(self.ranked_, self.knots_, strict=True):
            values = rows.data[rows.indptr[at] : rows.indptr[at + 1]] if is_sparse else rows[:, at]
            yield values, knots


def _copy(rows: Any) -> Any:
    """Return a float64 copy whose columns can be viewed."""
    if not scipy.sparse.issparse(rows):
        return rows.astype(np.float64)
    columns = rows.astype(np.float64).tocsc()
    columns.sum_duplicates()
    return columns


def _knots(values: Floats) -> Floats:
    """Return some of a column's values, and what the ranks, gaps and tails add to each."""
    points, counts = np.unique(values, return_counts=True)
    below, n_rows = np.cumsum(counts), len(values)
    gaps = _GAP_WEIGHT * _gaps(np.sort(values))[below[:-1] - 1]
    heights = (below - counts / 2) / (2 * n_rows) + np.append(0, np.cumsum(gaps))
    edges = np.flatnonzero(gaps > 0)
    quantiles = np.searchsorted(below, np.linspace(0, n_rows, _PIECES + 1))
    kept = np.unique(np.concatenate([quantiles, edges, edges + 1]))
    points, heights = points[kept], heights[kept]
    if len(kept) > 2:
        # A step to the next level is no tail.
        tails, is_tail = np.diff(points)[[0, -1]], np.diff(kept)[[0, -1]] > 1
        heights[[0, -1]] += is_tail * np.maximum(tails - _LONG_TAIL**2 / tails, 0) * [1, -1]
    return np.array([points, heights - np.interp(0, points, heights)])


def _gaps(ordered: Floats) -> Floats:
    """Return a weight for each step between sorted values, which is 0 unless it parts two modes."""
    steps, whole = np.diff(ordered), np.ptp(ordered)
    steps[steps < _NARROWEST_GAP * whole] = 0
    padded = np.pad(ordered, _SMALLEST_MODE - 1, constant_values=(-np.inf, np.inf))
    spans = padded[_SMALLEST_MODE - 1 :] - padded[: 1 - _SMALLEST_MODE]
    parts_modes = steps > np.maximum(spans[: len(steps)], spans[_SMALLEST_MODE:])
    # A column of a few levels is all gaps, and none of them says anything.
    weights: Floats = parts_modes * steps / whole * (1 - steps.sum() / whole)
    return weights
