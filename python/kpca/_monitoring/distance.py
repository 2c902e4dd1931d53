"""The squared Mahalanobis distance zᵀ·C⁻¹·z of a row z whose columns are centred and scaled.

For narrow rows C is the correlation matrix. For wide ones it is that of probabilistic PCA: a few
principal axes, and one variance for all other directions. The distance is then Hotelling's T²
plus the residual over that variance, and no d x d matrix is formed.

A feature's contribution is (C⁻¹·z)ⱼ²/(C⁻¹)ⱼⱼ: its squared, standardised residual from a regression
on all the others, which is also the most that changing it alone can take off the distance.
"""

import warnings
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import min_max_axis

from .._exact import KernelPCA
from .tables import Floats, blocks, dense

#: With fewer rows for each column, a correlation matrix's small eigenvalues are mostly noise.
_ROWS_PER_COLUMN = 3
#: Beyond these widths, the d² products for each row cost more than the kernel statistic does.
_WIDEST_DENSE, _WIDEST_SPARSE = 1000, 100
#: The axes kept for wide rows: enough for the strong correlations, and quick to find.
_MOST_AXES = 50
#: No direction counts as thinner than 0.001 σ, so that collinear columns do not magnify rounding.
_LEAST_VARIANCE = 1e-6
#: In σ. A flag that is set in 1 row of 25 lies this far out, as does 1 Gaussian value in a million.
_FARTHEST_RARE_VALUE = 5
#: Values within this many units in the last place are equal, as after a few steps of arithmetic.
_ROUNDING_ULPS = 4


def is_wide(rows: Any) -> bool:
    """Tell whether the rows have too many columns for a full correlation matrix."""
    n_rows, width = rows.shape
    widest = _WIDEST_SPARSE if scipy.sparse.issparse(rows) else _WIDEST_DENSE
    return bool(width > widest or n_rows < _ROWS_PER_COLUMN * width)


def fit_distance(rows: Any, *, wide: bool) -> "Distance":
    """Fit the distance to a float array or CSR matrix."""
    return (LowRankDistance if wide else FullDistance)(rows)


class Distance:
    """What both forms share: each column's range, centre and scale."""

    #: How much longer a new Gaussian row's distance is for C being an estimate.
    inflation = 1.0

    def __init__(self, rows: Any) -> None:
        self.n_rows = rows.shape[0]
        is_sparse = scipy.sparse.issparse(rows)
        ends = min_max_axis(rows, axis=0) if is_sparse else (rows.min(axis=0), rows.max(axis=0))
        self.low, self.high = dense(ends)
        self.rounding = _ROUNDING_ULPS * np.finfo(rows.dtype).eps * np.abs(dense(ends)).max(axis=0)
        self.varies = self.high - self.low > self.rounding
        self.centre = np.asarray(rows.astype(np.float64, copy=False).mean(axis=0)).ravel()
        # Summing many equal values rounds, and may take a constant column's mean off its value.
        self.centre = self.centre.clip(self.low, self.high)

    def __call__(self, rows: Any) -> Floats:
        """Return each row's squared distance."""
        raise NotImplementedError

    def contributions(self, rows: Any) -> Floats:
        """Return each feature's contribution, for one block of rows."""
        raise NotImplementedError

    def _set_scale(self, spread: Floats) -> None:
        # A constant column has no unit of its own, so it borrows a typical one.
        typical = np.median(spread[self.varies]) if self.varies.any() else 1.0
        self.scale = np.where(self.varies, spread, np.maximum(typical, self.rounding))

    def _standardised(self, rows: Any) -> Floats:
        standardised: Floats = (dense(rows) - self.centre) / self.scale
        return standardised

    def _departures(self, z: Floats) -> Floats:
        """Return what each constant column adds to the distance by having moved at all.

        Had one of n training rows moved it, by any amount, that row's squared distance would have
        been n. Dividing by a variance of zero would instead put the limit out of reach.
        """
        has_moved = np.abs(z[:, ~self.varies]) > (self.rounding / self.scale)[~self.varies]
        departures: Floats = has_moved * float(self.n_rows)
        return departures


class FullDistance(Distance):
    """The distance under the whole correlation matrix."""

    def __init__(self, rows: Any) -> None:
        super().__init__(dense(rows).astype(rows.dtype, copy=False))
        self._set_scale(dense(rows).std(axis=0))
        varying = self._standardised(rows)[:, self.varies]
        correlation = varying.T @ varying / self.n_rows
        ridge = np.maximum(_LEAST_VARIANCE, (self.rounding / self.scale)[self.varies] ** 2)
        ridge = np.maximum(ridge, _rare_value_ridge(varying))
        variances, axes = np.linalg.eigh(correlation + np.diag(ridge))
        self.whitening = np.zeros((rows.shape[1], len(variances)))
        self.whitening[self.varies] = axes / np.sqrt(variances)
        # The mean of an inverse Wishart matrix, where it has one.
        freedom = self.n_rows - len(variances) - 2
        self.inflation = (self.n_rows + 1) / freedom if freedom > 0 else 1.0

    def __call__(self, rows: Any) -> Floats:
        """Return each row's squared distance."""
        distances = np.empty(rows.shape[0])
        for block in blocks(*rows.shape):
            z = self._standardised(rows[block])
            distances[block] = row_norms(z @ self.whitening, squared=True)
            distances[block] += (self._departures(z) + z[:, ~self.varies] ** 2).sum(axis=1)
        return distances

    def contributions(self, rows: Any) -> Floats:
        """Return each feature's contribution, for one block of rows."""
        z, whitening = self._standardised(rows), self.whitening[self.varies]
        shares = np.empty_like(z)
        pulls = z @ self.whitening @ whitening.T
        shares[:, self.varies] = pulls**2 / row_norms(whitening, squared=True)
        shares[:, ~self.varies] = self._departures(z) + z[:, ~self.varies] ** 2
        return shares


class LowRankDistance(Distance):
    """T² on the leading principal axes, plus the residual over its variance in each direction."""

    def __init__(self, rows: Any) -> None:
        super().__init__(rows)
        # By its σ, a column that is almost always zero would outweigh all the common ones.
        self.is_sparse = scipy.sparse.issparse(rows)
        self._set_scale(self.high - self.low if self.is_sparse else dense(rows).std(axis=0))
        scaled, origin = self._scaled(rows)
        scaled, origin = scaled[:, self.varies], origin[self.varies]
        width = scaled.shape[1]
        variances, self.axes = _principal_axes(scaled)
        total = row_norms(scaled, squared=True).mean() - origin @ origin if width else 0.0
        leftover = (total - variances.sum()) / max(1, width - len(variances))
        self.noise = max(leftover, _LEAST_VARIANCE, np.max(self.rounding / self.scale) ** 2)
        # C⁻¹ = (I − axes·diag(discounts)·axesᵀ)/noise.
        self.discounts = 1 - self.noise / np.maximum(variances, self.noise)
        # The axes and the columns' σ each use up degrees of freedom that the noise then lacks.
        freedom = self.n_rows - len(variances) - 4
        self.inflation = (self.n_rows + 1) / freedom if freedom > 0 else 1.0

    def __call__(self, rows: Any) -> Floats:
        """Return each row's squared distance."""
        n_rows, width = rows.shape
        stored = rows.nnz // n_rows if self.is_sparse and scipy.sparse.issparse(rows) else width
        distances = np.empty(n_rows)
        for block in blocks(n_rows, stored + len(self.discounts)):
            scaled, origin = self._scaled(rows[block])
            lengths = row_norms(scaled, squared=True) - 2 * (scaled @ origin) + origin @ origin
            scores = scaled[:, self.varies] @ self.axes - origin[self.varies] @ self.axes
            distances[block] = lengths - scores**2 @ self.discounts
            distances[block] /= self.noise
            # A new column is no surprise in sparse rows: most documents bring a new word.
            if not self.is_sparse:
                distances[block] += self._departures(scaled).sum(axis=1)
        return np.maximum(distances, 0)

    def contributions(self, rows: Any) -> Floats:
        """Return each feature's contribution, for one block of rows."""
        z = self._standardised(rows)
        pulls, diagonal = z.copy(), np.ones(rows.shape[1])
        pulls[:, self.varies] -= (pulls[:, self.varies] @ self.axes * self.discounts) @ self.axes.T
        diagonal[self.varies] -= self.axes**2 @ self.discounts
        shares: Floats = pulls**2 / (diagonal * self.noise)
        if not self.is_sparse:
            shares[:, ~self.varies] += self._departures(z)
        return shares

    def _scaled(self, rows: Any) -> tuple[Any, Floats]:
        """Return scaled rows and their centre. Sparse ones are left uncentred, to stay sparse."""
        if not (self.is_sparse and scipy.sparse.issparse(rows)):
            return self._standardised(rows), np.zeros(rows.shape[1])
        scaled = rows.astype(np.float64)
        scaled.sum_duplicates()
        scaled.data /= self.scale[scaled.indices]
        return scaled, self.centre / self.scale


def _rare_value_ridge(z: Floats) -> Floats:
    """Return the variance to add to columns that mostly hold one value, such as a border pixel.

    Their σ says how seldom they move, not how far, so their ordinary moves would set the limit.
    """
    is_mostly_constant = np.mean(z == np.median(z, axis=0), axis=0) > 0.5
    ridge: Floats = is_mostly_constant * ((np.abs(z).max(axis=0) / _FARTHEST_RARE_VALUE) ** 2 - 1)
    return ridge


def _principal_axes(rows: Any) -> tuple[Floats, Floats]:
    """Return the leading variances of the rows, and their unit axes as columns."""
    n_rows, width = rows.shape
    count = min(_MOST_AXES, n_rows // _ROWS_PER_COLUMN, width)
    if count == 0:
        return np.empty(0), np.empty((width, 0))
    with warnings.catch_warnings():
        # The user has no say in this fit, so could not act on its advice.
        warnings.simplefilter("ignore", UserWarning)
        pca = KernelPCA(count, remove_zero_eig=True).fit(rows)
    # The eigenvectors sum to zero, so the rows need no centring; QR mends the rounding of that.
    axes = scipy.linalg.qr(rows.T @ pca.eigenvectors_, mode="economic", overwrite_a=True)[0]
    return dense(pca.eigenvalues_) / n_rows, axes
