"""Principal coordinates analysis."""

from collections.abc import Callable
from contextlib import nullcontext
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from . import _distances, _input, _kernels, _methods, _metrics, _positions
from ._copies import copied_out
from ._estimator import ModelEstimator
from ._input import Array
from ._kpca import Model
from ._runtime import run
from ._sklearn import Interval


class PCoA(ModelEstimator):
    """Principal coordinates, or classical MDS: points whose distances are near the given ones.

    It is Kernel PCA of −½·D², exact at any number of samples, and a drop-in for scikit-learn's
    ``ClassicalMDS``. Unlike that, it can place new samples with `transform`.

    Parameters
    ----------
    n_components : int, float or None, default=2
        The number of axes; or a share between 0 and 1, for the fewest that explain that much; or
        None for all that have a positive eigenvalue. The last two can take O(n³) time, unless the
        metric is Euclidean and there are fewer columns than rows.
    metric : str or callable, default="euclidean"
        "euclidean", "manhattan" (or "cityblock"), "cosine", "braycurtis" and "jaccard" are built
        in, dense or sparse. Any other metric of ``pairwise_distances`` or SciPy's ``pdist``, or a
        function of two rows, is computed by Python. With "precomputed", X holds the distances: a
        square array or frame, SciPy's condensed vector, or scikit-bio's ``DistanceMatrix``. It is
        not copied.
    metric_params : dict or None, default=None
        Keyword arguments for the metric.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the process is allowed.
    cache_size : float or None, default=None
        Megabytes of distances to keep; the rest are recomputed. None is up to a quarter of the
        available memory.
    verbose : bool, default=False
        Show a progress bar on long work.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training samples' coordinates.
    eigenvalues_, explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        Made when it is read. A precomputed one is the caller's own, and is not saved or pickled.
    n_components_ : int
    fit_report_ : dict
        How the fit ran: its ``route``, ``precision``, ``passes`` and ``residual``. It is not saved.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from kpca import PCoA
    >>> counts = load_digits().data
    >>> model = PCoA(metric="braycurtis").fit(counts[:1000])
    >>> model.embedding_.shape, model.transform(counts[1000:]).shape
    ((1000, 2), (797, 2))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ModelEstimator._parameter_constraints,
        "metric": [str, callable],
        "metric_params": [dict, None],
        "cache_size": [Interval(Real, 0, None, closed="left"), None],
    }
    _hidden_from_repr = ("dissimilarity_matrix_",)
    #: The scores of the fit, and the matrix that it was given.
    _embedding: Array | None = None
    _given: Any = None

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        cache_size: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.cache_size = cache_size
        self.verbose = verbose

    @copied_out
    def embedding_(self) -> Array:
        """The training samples' coordinates."""
        if self._embedding is not None:
            return self._embedding.copy()
        embedding: Array = self._array(Model.eigenvectors) * np.sqrt(self.eigenvalues_.clip(0))
        return embedding

    @copied_out
    def dissimilarity_matrix_(self) -> Array:
        """The distances between the training samples."""
        model = self._fitted()
        if self._given is not None:
            matrix: Array = (
                squareform(self._given) if np.ndim(self._given) == 1 else np.asarray(self._given)
            )
        elif _kernels.has(model.kernel, "is_matrix"):
            raise AttributeError("A precomputed matrix is not saved or pickled with its model.")
        elif model.kernel == "linear":
            matrix = _metrics.euclidean_matrix(self._array(Model.basis))
        else:
            matrix = run(self, model.kernel_matrix, self._callable)
            np.sqrt(np.multiply(matrix, -2, out=matrix), out=matrix)
            np.fill_diagonal(matrix, 0)
        return matrix

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_given": None}

    def _kernel_name(self) -> str:
        return _metrics.kernel_name(self.metric, self.metric_params)

    def _checked_params(self) -> dict[str, Any]:
        unused = {"gamma": None, "degree": 3, "coef0": 1, "nu": _kernels.smoothness(), "alpha": 1}
        unused |= {"fit_inverse_transform": False, "random_state": None}
        return self._valid_params() | unused | {"kernel": self._kernel_name()}

    def _unfitted(self, params: dict[str, Any]) -> Model:
        return Model.ordination(params, params["cache_size"])

    def _function(self, X: Any, rows: Any, weights: Array | None) -> Any:
        if self._kernel_name() != _metrics.CALLED:
            return None
        params = _metrics.estimated_params(self.metric, self.metric_params, rows, weights)
        return _metrics.CallableMetric(self.metric, params, X)

    def _record(self) -> dict[str, Any]:
        function = self._callable
        if callable(self.metric) or (function and callable(function.function)):
            raise ValueError("A model file cannot hold a callable metric; use pickle instead.")
        called = function and [function.function, function.params, function.dtype]
        return super()._record() | {"called": called, "embedding": self._embedding}

    def _restore(self, record: dict[str, Any]) -> None:
        super()._restore(record)
        if record["embedding"] is not None:
            self._embedding = np.array(record["embedding"], self.eigenvalues_.dtype)
        if record["called"]:
            metric, params, dtype = record["called"]
            self._callable = _metrics.CallableMetric(str(metric), params, np.zeros(1, dtype))

    def _check_training(self, X: Any) -> tuple[Any, NDArray[Any] | None]:
        if self.metric != "precomputed":
            return super()._check_training(X)
        if np.ndim(X) == 1:
            return _input.check_rows(np.asarray(X)[None]), None
        matrix, names = super()._check_training(X)
        if matrix.shape[0] == 1:
            raise ValueError("Distances need at least 2 samples, but this matrix has 1 sample.")
        return matrix, names

    def _count_samples(self, checked: Any) -> int:
        n_rows, width = checked.shape
        is_condensed = self.metric == "precomputed" and n_rows == 1
        return _distances.count_samples(width) if is_condensed else int(n_rows)

    def _training_scores(self, X: Any, sample_weight: Any) -> Array:
        return self.embedding_.copy()

    def _fit(self, X: Any, sample_weight: Any, *, with_scores: bool) -> Any:
        is_given = self.metric == "precomputed"
        X = _distances.values(X) if is_given else X
        # The extension takes a condensed vector as a single row.
        as_pairs = _positions.entries_as(lambda _, at: _distances.describe_entry(at, len(X)))
        with as_pairs if is_given and np.ndim(X) == 1 else nullcontext():
            scores = super()._fit(X, sample_weight, with_scores=True)
        # Only rows of no weight have coordinates that the model lacks.
        self._embedding = None if sample_weight is None else scores.copy()
        self._given = X if is_given else None
        return scores

    def _apply(self, method: _methods.Method, X: Any) -> Array:
        if not _kernels.has(self._fitted().kernel, "is_matrix"):
            return super()._apply(method, X)
        X, n = _distances.values(X), self.n_features_in_
        is_condensed = np.ndim(X) == 1 and len(X) == n * (n - 1) // 2 != n
        return super()._apply(method, squareform(X) if is_condensed else X)
