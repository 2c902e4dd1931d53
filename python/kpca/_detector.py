"""Novelty detection by two statistics: the kernel reconstruction error and a distance."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from . import _labels, _positions
from ._exact import KernelPCA
from ._monitoring import tables
from ._monitoring.contributions import contributions
from ._monitoring.default import DefaultPipeline, fit_default
from ._monitoring.distance import FullDistance, LowRankDistance
from ._monitoring.folds import enough_rows, folds
from ._monitoring.limits import check_enough_rows, joint_limits, over_limits
from ._monitoring.monitor import Monitor
from ._monitoring.raw import RawColumns
from ._monitoring.scaling import CommonScale
from ._monitoring.tables import Floats
from ._monitoring.wild import wild_rows
from ._nystrom import NystromKernelPCA
from ._packing import pack, unpack
from ._pipelines import last_step
from ._sklearn import Estimator, HasMethods, Interval

_PARTS = (Monitor, FullDistance, LowRankDistance, RawColumns, DefaultPipeline, CommonScale)


class KernelPCADetector(OutlierMixin, Estimator):
    """Flags rows that are unlike the normal rows that it was fitted on.

    It watches two statistics, and alarms on either. Kernel PCA's reconstruction error sees holes
    and curves in the normal region. The squared Mahalanobis distance has no ceiling, and ignores
    the columns' units. Their limits come from rows that the model has not seen, because training
    rows reconstruct far better than new ones. Store a detector with pickle or skops.

    Parameters
    ----------
    estimator : KernelPCA, NystromKernelPCA, Pipeline or None, default=None
        A pipeline must end in one of the two; every method then takes raw rows. None puts the
        columns on a common scale, whatever their units and tails, and fits an rbf model that keeps
        99% of the variance: exact up to 2,000 rows, and Nyström's beyond.
    false_alarm_rate : float, default=0.01
        The share of normal rows that the two statistics together may flag.
    cv : int, scikit-learn splitter or iterable of splits, default=5
        The folds whose held-out rows set the limits. A count deals short runs of consecutive rows
        out to the folds, which suits both time series and tables sorted by group.

    Attributes
    ----------
    estimator_ : KernelPCA, NystromKernelPCA or Pipeline
        Fitted on all the training rows but the wild ones. The default is a pipeline of the scale
        and the model, which also has ``reconstruction_error`` of raw rows.
    limits_ : ndarray of shape (2,)
        The limits on the reconstruction error and on the squared distance.
    offset_ : float
        Always −1: the `score_samples` of a row on a limit.
    wild_rows_ : ndarray of int
        The positions of the training rows that were left out for a spike or a fill value.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from kpca import KernelPCADetector
    >>> normal = np.random.default_rng(0).normal(size=(300, 4))
    >>> detector = KernelPCADetector().fit(normal)
    >>> detector.predict([[0, 0, 0, 0], [0, 0, 9, 0]])
    array([ 1, -1])
    >>> int(detector.contributions([[0, 0, 9, 0]]).argmax())
    2
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "reconstruction_error"]), Pipeline, None],
        "false_alarm_rate": [Interval(Real, 0, 1, closed="neither")],
        "cv": ["cv_object"],
    }

    def __init__(
        self,
        estimator: KernelPCA | NystromKernelPCA | Pipeline | None = None,
        *,
        false_alarm_rate: float = 0.01,
        cv: Any = 5,
    ) -> None:
        self.estimator = estimator
        self.false_alarm_rate = false_alarm_rate
        self.cv = cv

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> "KernelPCADetector":
        """Fit on normal rows, and set the limits from their out-of-fold statistics.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y, groups : array-like of shape (n_samples,) or None, default=None
            Used only by a splitter given as `cv`.

        Returns
        -------
        self
        """
        self._check_params()
        X, rate = tables.as_table(X), self.false_alarm_rate
        _labels.require_row_order(X, groups, "groups")
        is_wild = wild_rows(X)
        normal = _without(X, is_wild)
        with _positions.rows_as(lambda row: np.flatnonzero(~is_wild)[row]):
            estimator = self._fit_estimator(normal)
        monitor = Monitor(estimator, normal)

        held_out, was_held_out = [], np.zeros_like(is_wild)
        for train, test in folds(self.cv, X, y, groups, ~is_wild, rate, monitor):
            held_out.append(
                monitor.held_out_statistics(tables.take(X, train), tables.take(X, test))
            )
            was_held_out[test] = True
        if not held_out:
            raise ValueError(f"cv={self.cv!r} held out no rows to set the limits from.")
        check_enough_rows(int(was_held_out.sum()), rate)
        # Where rows repeat, a limit just below one of them would flag all of its copies.
        seen = monitor.statistics(tables.sample(normal, enough_rows(rate)))
        floors = joint_limits(seen, rate, monitor.floors())
        limits = np.maximum(joint_limits(np.vstack(held_out), rate, monitor.floors()), floors)

        self._monitor, self.estimator_, self.limits_ = monitor, estimator, monitor.settled(limits)
        self.offset_, self.wild_rows_ = -1.0, np.flatnonzero(is_wild)
        return self

    def calibrate(self, X_normal: Any) -> "KernelPCADetector":
        """Set the limits from further normal rows, which were not used to fit.

        Parameters
        ----------
        X_normal : array-like of shape (n_rows, n_features)

        Returns
        -------
        self
        """
        self._valid_params()
        X, rate = tables.as_table(X_normal), self.false_alarm_rate
        statistics = self.statistics(X)[~wild_rows(X)]
        check_enough_rows(len(statistics), rate)
        self.limits_ = self._monitor.settled(joint_limits(statistics, rate, self._monitor.floors()))
        return self

    def statistics(self, X: Any) -> Floats:
        """Return each row's reconstruction error and squared distance, to compare with `limits_`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        check_is_fitted(self)
        return self._monitor.statistics(tables.as_table(X))

    def contributions(self, X: Any) -> Any:
        """Return how far each feature is from what the others imply.

        A contribution is the fall in statistic/limit if that feature alone took its most normal
        value. It counts the distance always, and the reconstruction error where that alarms.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray or data frame of shape (n_rows, n_features)
            Non-negative, dense, and a frame if X is one. If a pipeline makes new columns out of
            text or sparse rows, the features are those that reach its last step.
        """
        check_is_fitted(self)
        X = tables.as_table(X)
        # Where the distance has no limit yet, its mean on normal rows stands in.
        limits = np.where(np.isfinite(self.limits_), self.limits_, len(self._monitor.distance.low))
        shares = contributions(self._monitor, X, limits)
        return tables.frame_like(X, shares, X.columns) if tables.is_frame(X) else shares

    def score_samples(self, X: Any) -> Floats:
        """Return minus the larger of each row's statistic/limit: the lower, the more abnormal.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        scores: Floats = -over_limits(self.statistics(X), self.limits_).max(axis=1)
        return scores

    def decision_function(self, X: Any) -> Floats:
        """Return each row's margin below the limits, which is negative for a novel row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Return −1 for each novel row and 1 for each normal one.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in `fit`."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features seen in `fit`."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = (
            self.estimator is None or get_tags(self.estimator).input_tags.sparse
        )
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: pack(value, _PARTS) for name, value in super().__getstate__().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: unpack(value, _PARTS) for name, value in state.items()})
        if "estimator_" in state and "limits_" not in state:
            # 0.1.0 watched one statistic, so the distance stays silent until `calibrate`.
            model = self.estimator_
            rows = model.landmarks_ if isinstance(model, NystromKernelPCA) else model.X_fit_
            self._monitor, self.limits_ = Monitor(model, rows), np.array([-self.offset_, np.inf])
            self.offset_, self.wild_rows_ = -1.0, np.empty(0, dtype=np.intp)

    def _check_params(self) -> None:
        self._valid_params()
        if self.estimator is None:
            return
        model = last_step(self.estimator)
        if not hasattr(model, "reconstruction_error"):
            raise ValueError(
                f"The pipeline must end in KernelPCA or NystromKernelPCA, but ends in {model!r}."
            )
        if get_tags(model).input_tags.pairwise:
            raise ValueError("The detector needs k(x, x), which a precomputed kernel lacks.")

    def _fit_estimator(self, X: Any) -> Any:
        return fit_default(X) if self.estimator is None else clone(self.estimator).fit(X)


def _without(X: Any, is_wild: NDArray[np.bool_]) -> Any:
    return tables.take(X, np.flatnonzero(~is_wild)) if is_wild.any() else X
