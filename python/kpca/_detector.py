"""Novelty detection by the reconstruction error."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.model_selection import KFold
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.validation import check_is_fitted

from ._exact import KernelPCA
from ._input import Array
from ._nystrom import NystromKernelPCA


class KernelPCADetector(OutlierMixin, BaseEstimator):
    """Flags rows that Kernel PCA, fitted on normal rows, cannot reconstruct.

    The limit comes from rows that the model has not seen, because training rows reconstruct far
    better than new ones. Store a detector with pickle.

    Parameters
    ----------
    estimator : KernelPCA, NystromKernelPCA or None, default=None
        None is ``KernelPCA(0.9, kernel="rbf", gamma="median")``.
    false_alarm_rate : float, default=0.01
        The share of normal rows that may be flagged.
    cv : int, default=5
        The number of contiguous folds whose out-of-fold errors set the limit.

    Attributes
    ----------
    estimator_ : KernelPCA or NystromKernelPCA
        Fitted on all the training rows.
    offset_ : float
        Minus the limit on the reconstruction error.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from kpca import KernelPCADetector
    >>> normal = np.random.default_rng(0).normal(size=(300, 4))
    >>> KernelPCADetector().fit(normal).predict([[0, 0, 0, 0], [9, 9, 9, 9]])
    array([ 1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "reconstruction_error"]), None],
        "false_alarm_rate": [Interval(Real, 0, 1, closed="neither")],
        "cv": [Interval(Integral, 2, None, closed="left")],
    }

    def __init__(
        self,
        estimator: KernelPCA | NystromKernelPCA | None = None,
        *,
        false_alarm_rate: float = 0.01,
        cv: int = 5,
    ) -> None:
        self.estimator = estimator
        self.false_alarm_rate = false_alarm_rate
        self.cv = cv

    def fit(self, X: Any, y: Any = None) -> "KernelPCADetector":
        """Fit on normal rows, and set the limit from their out-of-fold errors.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._validate_params()
        estimator = self._template().fit(X)
        if get_tags(estimator).input_tags.pairwise:
            raise ValueError("The detector needs k(x, x), which a precomputed kernel lacks.")
        (X,) = indexable(X)
        errors = [
            self._template()
            .fit(_safe_indexing(X, train))
            .reconstruction_error(_safe_indexing(X, test))
            for train, test in KFold(self.cv).split(X)
        ]
        self.estimator_, self.offset_ = estimator, self._offset(np.concatenate(errors))
        return self

    def calibrate(self, X_normal: Any) -> "KernelPCADetector":
        """Set the limit from further normal rows, which were not used to fit.

        Parameters
        ----------
        X_normal : array-like of shape (n_rows, n_features)

        Returns
        -------
        self
        """
        self._validate_params()
        self.offset_ = self._offset(-self.score_samples(X_normal))
        return self

    def score_samples(self, X: Any) -> Array:
        """Return minus the reconstruction error of each row: the lower, the more abnormal.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_is_fitted(self)
        errors: Array = self.estimator_.reconstruction_error(X)
        return -errors

    def decision_function(self, X: Any) -> Array:
        """Return each row's margin below the limit, which is negative for a novel row.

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
        tags.input_tags.sparse = True
        return tags

    def _template(self) -> Any:
        if self.estimator is None:
            return KernelPCA(0.9, kernel="rbf", gamma="median")
        return clone(self.estimator)

    def _offset(self, errors: Array) -> float:
        return -float(np.quantile(np.asarray(errors), 1 - self.false_alarm_rate))
