"""What the two Kernel PCA estimators share: kernels, and the ways back to input space."""

import copy
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.metaestimators import available_if

from . import _frames, _input, _kernels, _methods, _pairwise, _positions
from ._callable import CallableKernel
from ._copies import copied_out
from ._estimator import ModelEstimator
from ._input import Array
from ._kpca import Model
from ._overridden import OverriddenKernel
from ._score import hidden_entry_error
from ._sklearn import Interval, StrOptions


def _can_denoise(estimator: "BaseKernelPCA") -> bool:
    model = getattr(estimator, "_model", None)
    is_learned = model.has_learned_inverse if model else estimator.fit_inverse_transform
    kernel = model.kernel if model else estimator._kernel_name()
    can_denoise = is_learned or _kernels.has(kernel, "has_own_inverse")
    if not can_denoise:
        raise AttributeError("It needs the linear or rbf kernel, or fit_inverse_transform=True.")
    return True


class BaseKernelPCA(ModelEstimator):
    """The methods of both estimators."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ModelEstimator._parameter_constraints,
        "kernel": [StrOptions(_kernels.NAMES), callable],
        "kernel_params": [dict, None],
        "gamma": [
            Interval(Real, None, None, closed="neither"),
            StrOptions({"scale", "auto", "median"}),
            None,
        ],
        "degree": [Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "fit_inverse_transform": ["boolean"],
        "random_state": ["random_state"],
    }
    #: A Nyström model that 0.1.0 pickled has none of its own.
    kernel_params: dict[str, Any] | None = None

    def inverse_transform(self, X: Any) -> Any:
        """Find rows in input space that have these scores.

        The linear kernel inverts exactly, and rbf by a fixed-point search. With
        ``fit_inverse_transform=True`` every non-linear kernel uses the learned map instead.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_components)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Under ``set_output``, a frame if X is one.
        """
        with _positions.columns_as(getattr(X, "columns", None)):
            rows = self._apply(_methods.INVERSE_TRANSFORM, X)
        return _frames.as_output(self, rows, X)

    def denoise(self, X: Any) -> Any:
        """Project rows onto the components and bring them back to input space.

        For rbf it always searches for the pre-image, whatever ``fit_inverse_transform`` says.
        Unlike ``inverse_transform(transform(X))``, it allows for the way that noise shrinks all of
        a row's kernel values. So it does better on wide rows that are noisier than the training
        rows; elsewhere either can win.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Under ``set_output``, a frame if X is one.
        """
        rows = self._apply(_methods.DENOISE, X)
        return _frames.as_output(self, rows, X, getattr(X, "columns", None))

    @available_if(_can_denoise)
    def impute(self, X: Any) -> Any:
        """Replace each NaN by the value that the model implies from the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            The other entries are those of X. Under ``set_output``, a frame if X is one.
        """
        rows = self._apply(_methods.IMPUTE, X)
        return _frames.as_output(self, rows, X, getattr(X, "columns", None))

    @available_if(_can_denoise)
    def score(self, X: Any, y: Any = None) -> float:
        """Hide a fixed tenth of the entries, and return minus the mean squared error of `impute`.

        With it, ``GridSearchCV`` tunes ``gamma`` and ``n_components`` without labels.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Rows that the model was not fitted on.
        y : ignored

        Returns
        -------
        float
        """
        self._fitted()
        rows = _input.check_queries(self, X)
        return -hidden_entry_error(lambda gaps: self._compute(Model.impute, gaps), rows)

    def reconstruction_error(self, X: Any) -> Array:
        """Return each row's squared distance, in feature space, from its projection (SPE).

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._apply(_methods.RECONSTRUCTION_ERROR, X)

    def hotelling_t2(self, X: Any) -> Array:
        """Return each row's sum of score²/variance over the components that are not null.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._apply(_methods.HOTELLING_T2, X)

    def feature_sensitivity(self, X: Any) -> Array:
        """Return Var(x_f) · mean((∂z_c/∂x_f)²) over the rows of X.

        It tells how strongly each score responds to each feature. It does not select features.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_components, n_features)
        """
        self._fitted()
        return self._compute(Model.feature_sensitivity, _input.check_queries(self, X))

    @copied_out
    def dual_coef_(self) -> Array:
        """The coefficients of the learned inverse, which maps to X minus its mean."""
        return self._array(Model.inverse_coefficients)

    @copied_out
    def X_transformed_fit_(self) -> Array:
        """The scores that the learned inverse was fitted on."""
        return self._array(Model.inverse_scores)

    @copied_out
    def components_(self) -> Array:
        """The linear kernel's unit axes, one to a row, as in ``PCA``."""
        return self._array(Model.components)

    def _get_kernel(self, X: Any, Y: Any = None) -> Any:
        """Return k(X, Y). This is scikit-learn's private method, which others call and override.

        A fit calls it only if it is overridden, and then on one pair of blocks at a time.
        """
        if callable(self.kernel):
            return pairwise_kernels(X, Y, metric=self.kernel, **(self.kernel_params or {}))
        nu = _kernels.smoothness(self.kernel, self.kernel_params)
        return _pairwise.built_in(
            X, Y, self.kernel, gamma=self.gamma_, degree=self.degree, coef0=self.coef0, nu=nu
        )

    def _has_own_kernel(self) -> bool:
        return type(self)._get_kernel is not BaseKernelPCA._get_kernel

    def _kernel_name(self) -> Any:
        return "callable" if callable(self.kernel) or self._has_own_kernel() else self.kernel

    def _checked_params(self) -> dict[str, Any]:
        params = self._valid_params() | {"kernel": self._kernel_name()}
        params["nu"] = _kernels.smoothness(self.kernel, self.kernel_params)
        if isinstance(self.random_state, np.random.RandomState):
            # The RandomState itself advances only when the fit is adopted.
            params["random_state"] = copy.deepcopy(self.random_state).randint(2**31)
        return params

    def _function(self, X: Any, rows: Any, weights: Array | None) -> CallableKernel | None:
        if self._has_own_kernel():
            return OverriddenKernel(self, X, rows, weights)
        return CallableKernel(self.kernel, self.kernel_params, X) if callable(self.kernel) else None

    def _record(self) -> dict[str, Any]:
        if callable(self.kernel) or self._callable:
            raise ValueError(
                "A model file cannot hold a callable kernel or a subclass's _get_kernel; "
                "use pickle instead."
            )
        record: dict[str, Any] = super()._record() | {"gamma": self.gamma_}
        # The file keeps what JSON cannot: the landmarks, and the seed drawn from a RandomState.
        record["params"].pop("landmarks", None)
        if isinstance(self.random_state, np.random.RandomState):
            del record["params"]["random_state"]
        return record

    def _restore(self, record: dict[str, Any]) -> None:
        super()._restore(record)
        if self._fitted().gamma is None:
            self.gamma_ = float(record["gamma"])

    def _adopt(
        self, model: Model, names: NDArray[Any] | None, function: CallableKernel | None = None
    ) -> None:
        super()._adopt(model, names, function)
        unused: Any = self.gamma if isinstance(self.gamma, Real) else 1 / model.n_features
        if isinstance(function, OverriddenKernel):
            unused = function.function.gamma_
        self.gamma_ = unused if model.gamma is None else model.gamma
        if isinstance(self.random_state, np.random.RandomState):
            self.random_state.randint(2**31)
