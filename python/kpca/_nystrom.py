"""Approximate Kernel PCA, within the span of a set of landmarks."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from . import _input, _labels, _methods, _positions
from ._base import BaseKernelPCA
from ._clipping import clipped
from ._copies import copied_out
from ._input import Array
from ._kpca import Model
from ._sklearn import Interval


class NystromKernelPCA(BaseKernelPCA):
    """Approximate Kernel PCA for millions of rows, streams and Dask arrays.

    It does PCA within the span of m landmarks in feature space, in O(n·m²) time and O(m²)
    memory. It has the methods of `KernelPCA`, and `partial_fit`.

    Parameters
    ----------
    n_components : int, float or None, default=2
        The number of components; or a share between 0 and 1, for the fewest that explain that
        much of the variance; or None for all that have a positive eigenvalue.
    kernel : str or callable, default="rbf"
        As in `KernelPCA`, but it must be a positive semidefinite function. That rules out "sigmoid"
        and "precomputed", and poly needs a whole degree and ``coef0 >= 0``.
    gamma : float, {"scale", "auto", "median"} or None, default=None
        As in `KernelPCA`.
    degree : float, default=3
        The degree of poly.
    coef0 : float, default=1
        The constant term of poly.
    kernel_params : dict or None, default=None
        As in `KernelPCA`.
    n_landmarks : int, default=1000
        The number of landmarks to choose. With fewer rows, every row is one.
    landmarks : array-like of shape (n_landmarks, n_features) or None, default=None
        Landmarks to use instead of chosen ones. A frame must have the columns of X, in order.
    alpha : float, default=1.0
        The ridge penalty of the learned inverse.
    fit_inverse_transform : bool, default=False
        Learn the inverse on the landmarks. Linear and rbf invert without it.
    random_state : int, RandomState or None, default=None
        Seeds the choice of landmarks. None is a fixed seed.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the process is allowed.
    verbose : bool, default=False
        Show a progress bar on long work.

    Attributes
    ----------
    eigenvalues_, explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    landmarks_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
    approximation_error_ : float
    n_samples_seen_ : int or float
    n_components_ : int
    components_ : ndarray of shape (n_components, n_features)
        Only for the linear kernel.
    fit_report_ : dict
        How the fit ran: its ``route``, ``precision``, ``passes`` and ``residual``. It is not saved.
    gamma_ : float
        The γ that the fit used.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from kpca import NystromKernelPCA
    >>> model = NystromKernelPCA(n_components=5, gamma="median", n_landmarks=200)
    >>> model.fit(load_digits().data).approximation_error_ < 0.2
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKernelPCA._parameter_constraints,
        "n_landmarks": [Interval(Integral, 1, None, closed="left")],
        "landmarks": ["array-like", "sparse matrix", None],
    }

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        kernel: str | Callable[..., float] = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int = 1000,
        landmarks: Any = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "NystromKernelPCA":
        """Add a batch of rows to the fit.

        The first batch sets γ and the landmarks, unless they are given. A later batch that lies
        far outside the landmarks' span gives a warning.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,) or None, default=None
            A whole number stands for that many copies of the row, and 0 leaves it out.

        Returns
        -------
        self
        """
        params = self._checked_params()
        _labels.require_row_order(X, sample_weight, "sample_weight")
        earlier = getattr(self, "_model", None)
        if earlier is None:
            checked, names = _input.check_training(self, X)
        else:
            checked, names = _input.check_queries(self, X), getattr(self, "feature_names_in_", None)
        _input.require_names(self.landmarks, names)
        rows = _input.to_extension(checked)
        weights = _input.check_weights(sample_weight, checked.shape[0])
        if self.landmarks is None:
            params["n_components"] = self._stream_count(earlier, checked.shape[0], weights)
        settings = self._unfitted(params)
        function = self._callable if earlier else self._function(X, checked, weights)
        model = self._run(
            lambda call: settings.partial_fit(earlier, rows, weights, call), function, names
        )
        self._adopt(model, names, function)
        return self

    @copied_out
    def landmarks_(self) -> Array:
        """The landmarks."""
        return self._array(Model.basis)

    @property
    def approximation_error_(self) -> float:
        """The share of the variance in feature space that lies outside the landmarks' span."""
        return self._fitted().approximation_error

    @property
    def n_samples_seen_(self) -> int | float:
        """The number of rows behind the fit over all batches, or their total weight."""
        total = self._fitted().total_weight
        return int(total) if total.is_integer() else total

    def _unfitted(self, params: dict[str, Any]) -> Model:
        given = params["landmarks"]
        if given is None:
            return Model.nystrom(params, params["n_landmarks"], None)
        landmarks = _input.to_extension(_input.check_rows(given))
        with _positions.input_as("landmarks"), _positions.columns_as(_input.names_of(given)):
            return Model.nystrom(params, params["n_landmarks"], landmarks)

    def _stream_count(self, earlier: Model | None, n_rows: int, weights: Array | None) -> Any:
        """Return ``n_components`` for a stream, whose first batch limits its landmarks for good."""
        if earlier is None:
            return clipped(self.n_components, n_rows, weights)
        n_landmarks = _input.from_extension(earlier.basis()).shape[0]
        was_limited = n_landmarks < self.n_landmarks or n_landmarks == earlier.n_components
        return clipped(self.n_components, n_landmarks) if was_limited else self.n_components

    def _fit(self, X: Any, sample_weight: Any, *, with_scores: bool) -> Any:
        names = _input.names_of(X)
        _input.require_names(self.landmarks, names)
        if not _input.is_dask(X):
            return super()._fit(X, sample_weight, with_scores=with_scores)
        from . import _dask

        function = self._function(X._meta, None, None)
        self._adopt(_dask.fit(self, X, sample_weight, function), names, function)
        return self._apply(_methods.TRANSFORM, X) if with_scores else None
