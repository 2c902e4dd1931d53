"""Exact Kernel PCA."""

import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from . import _pairwise
from ._base import BaseKernelPCA
from ._copies import copied_out
from ._input import Array
from ._kpca import Model
from ._sklearn import Interval, StrOptions


class KernelPCA(BaseKernelPCA):
    """Exact Kernel PCA at any number of rows; a drop-in for scikit-learn's ``KernelPCA``.

    Parameters
    ----------
    n_components : int, float or None, default=None
        The number of components, cut down to the number of rows; or a share between 0 and 1, for
        the fewest that explain that much of the variance; or None for all that have a positive
        eigenvalue.
    kernel : str or callable, default="linear"
        "linear", "poly", "rbf", "sigmoid", "cosine", "laplacian", "matern", "chi2", "tanimoto",
        "minmax" or "precomputed". A callable takes two rows and returns a number.
    gamma : float, {"scale", "auto", "median"} or None, default=None
        The γ of the kernels that have one. None and "auto" are 1/n_features, "scale" is
        1/(n_features · X.var()), and "median" is 1/(the median distance between rows): the kernel's
        own for laplacian and chi2, and otherwise the squared Euclidean one.
    degree : float, default=3
        The degree of poly.
    coef0 : float, default=1
        The constant term of poly and sigmoid.
    kernel_params : dict or None, default=None
        Keyword arguments for a callable kernel, or Matérn's ``{"nu": 0.5, 1.5 or 2.5}``.
    alpha : float, default=1.0
        The ridge penalty of the learned inverse.
    fit_inverse_transform : bool, default=False
        Learn the inverse by kernel ridge regression. Linear and rbf invert without it.
    eigen_solver : {"auto", "dense", "lanczos", "power", "arpack", "randomized"}, default="auto"
        It changes the time, not the answer. The last two run "lanczos".
    tol : float, default=0
        The relative residual at which iteration stops; 0 for full accuracy.
    max_iter : int or None, default=None
        A fit that needs more iterations raises `ComputationError`. As in scikit-learn,
        "randomized" ignores it.
    iterated_power : int or "auto", default="auto"
        Accepted for compatibility; it changes nothing.
    remove_zero_eig : bool, default=False
        Leave out null and negative components, instead of giving zero columns for them.
    random_state : int, RandomState or None, default=None
        Seeds the start vectors. None is a fixed seed.
    copy_X : bool, default=True
        Accepted for compatibility; the model always keeps its own copy.
    n_jobs : int or None, default=None
        The most threads to use. None is all that the process is allowed.
    cache_size : float or None, default=None
        Megabytes of kernel values to keep; the rest are recomputed. None is up to a quarter of
        the available memory.
    verbose : bool, default=False
        Show a progress bar on long work.

    Attributes
    ----------
    eigenvalues_, explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    eigenvectors_ : ndarray of shape (n_samples, n_components)
    n_components_ : int
    components_ : ndarray of shape (n_components, n_features)
        Only for the linear kernel.
    fit_report_ : dict
        How the fit ran: its ``route``, ``precision``, ``passes`` and ``residual``. It is not saved.
    gamma_ : float
        The γ that the fit used.
    X_fit_ : ndarray or sparse matrix of shape (n_samples, n_features)
        Absent for a precomputed kernel.
    dual_coef_ : ndarray of shape (n_samples, n_features)
        Only with ``fit_inverse_transform=True``.
    X_transformed_fit_ : ndarray of shape (n_samples, n_components)
        Only with ``fit_inverse_transform=True``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from kpca import KernelPCA
    >>> model = KernelPCA(n_components=5, kernel="rbf", gamma="median")
    >>> model.fit_transform(load_digits().data).shape
    (1797, 5)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKernelPCA._parameter_constraints,
        "eigen_solver": [StrOptions({"auto", "dense", "lanczos", "power", "arpack", "randomized"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, sys.maxsize, closed="both"), None],
        "iterated_power": [Interval(Integral, 0, None, closed="left"), StrOptions({"auto"})],
        "remove_zero_eig": ["boolean"],
        "copy_X": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="left"), None],
    }
    #: The one route and precision to take, which only tests set.
    _route: tuple[str, str] | None = None

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: int | np.random.RandomState | None = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        cache_size: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.cache_size = cache_size
        self.verbose = verbose

    @copied_out
    def eigenvectors_(self) -> Array:
        """The unit eigenvectors of the centred kernel matrix."""
        return self._array(Model.eigenvectors)

    @copied_out
    def X_fit_(self) -> Array:
        """A copy of the training rows."""
        return self._array(Model.basis)

    @copied_out
    def _centerer(self) -> Any:
        """scikit-learn's private attribute, which PyOD reads. It knows nothing of weights."""
        return _pairwise.fitted_centerer(self._get_kernel, self._array(Model.basis))

    def _unfitted(self, params: dict[str, Any]) -> Model:
        if params["eigen_solver"] == "randomized":
            params = params | {"max_iter": None}
        return Model.exact(params, params, self._route)
