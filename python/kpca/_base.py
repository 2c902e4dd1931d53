"""What the two estimators share: scikit-learn's protocol around an immutable Rust model."""

import copy
import json
import os
import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _input, _kernels, _methods
from ._callable import CallableKernel, migrate
from ._input import Array
from ._kpca import Model
from ._runtime import run
from ._score import hidden_entry_error
from ._sklearn import Estimator, Interval, RealNotInt, StrOptions

Self = TypeVar("Self", bound="BaseKernelPCA")


def _can_denoise(estimator: "BaseKernelPCA") -> bool:
    model = getattr(estimator, "_model", None)
    is_learned = model.has_learned_inverse if model else estimator.fit_inverse_transform
    can_denoise = is_learned or _kernels.has((model or estimator).kernel, "has_own_inverse")
    if not can_denoise:
        raise AttributeError("It needs the linear or rbf kernel, or fit_inverse_transform=True.")
    return True


class BaseKernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The methods of both estimators.

    The fit lives in ``_model``, which is replaced whole or not at all. Fitted arrays are copied
    out of it when they are first read.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [
            Interval(Integral, 1, sys.maxsize, closed="both"),
            Interval(RealNotInt, 0, 1, closed="neither"),
            None,
        ],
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
        "n_jobs": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Integral, None, -1, closed="right"),
            None,
        ],
        "verbose": ["verbose"],
    }
    _model: Model
    _callable: CallableKernel | None = None

    def fit(self: Self, X: Any, y: Any = None) -> Self:
        """Fit the components to the rows of X.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows, or their kernel matrix if the kernel is precomputed.
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X, with_scores=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Array:
        """Fit the components to the rows of X and return their scores.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        scores: Array = self._fit(X, with_scores=True, **params)
        return scores

    def transform(self, X: Any) -> Array:
        """Project rows onto the components.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (n_rows, n_features)
            With a precomputed kernel, the kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            A lazy Dask array if X is a Dask array or frame.
        """
        return self._apply(_methods.TRANSFORM, X)

    def inverse_transform(self, X: Any) -> Array:
        """Find rows in input space that have these scores.

        The linear kernel inverts exactly, and rbf by a fixed-point search. With
        ``fit_inverse_transform=True`` every non-linear kernel uses the learned map instead.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_components)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        return self._apply(_methods.INVERSE_TRANSFORM, X)

    def denoise(self, X: Any) -> Array:
        """Project rows onto the components and bring them back to input space.

        For rbf it always searches for the pre-image, whatever ``fit_inverse_transform`` says.
        That beats ``inverse_transform(transform(X))``, because it allows for the way that noise
        shrinks all of a row's kernel values.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        return self._apply(_methods.DENOISE, X)

    @available_if(_can_denoise)
    def impute(self, X: Any) -> Array:
        """Replace each NaN by the value that the model implies from the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            The other entries are those of X.
        """
        return self._apply(_methods.IMPUTE, X)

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, for `kpca.load` or the Rust crate.

        A crash or a full disk leaves an earlier file whole. The file contains the training
        rows of an exact model, or the landmarks of a Nyström model.

        Parameters
        ----------
        path : str or path-like
        """
        model = self._fitted()
        params = self.get_params(deep=False)
        if callable(params["kernel"]) or self._callable:
            raise ValueError("A model file cannot hold a callable kernel; use pickle instead.")
        # The file keeps what JSON cannot: the landmarks, and the seed drawn from a RandomState.
        params.pop("landmarks", None)
        if isinstance(self.random_state, np.random.RandomState):
            del params["random_state"]
        record = {"params": params, "gamma": self.gamma_, "output": self._output_container()}
        names = getattr(self, "feature_names_in_", None)
        text = json.dumps(record, default=lambda value: np.asarray(value).tolist())
        model.save(path, None if names is None else list(names), text)

    @cached_property
    def eigenvalues_(self) -> Array:
        """The eigenvalues of the centred kernel matrix, in descending order."""
        return self._array(Model.eigenvalues)

    @cached_property
    def explained_variance_(self) -> Array:
        """The variance of each component's scores: eigenvalue/(n_samples − 1)."""
        return self._array(Model.explained_variance)

    @cached_property
    def explained_variance_ratio_(self) -> Array:
        """Each eigenvalue over the trace of the centred kernel matrix."""
        return self._array(Model.explained_variance_ratio)

    @cached_property
    def dual_coef_(self) -> Array:
        """The coefficients of the learned inverse, which maps to X minus its mean."""
        return self._array(Model.inverse_coefficients)

    @cached_property
    def X_transformed_fit_(self) -> Array:
        """The scores that the learned inverse was fitted on."""
        return self._array(Model.inverse_scores)

    @cached_property
    def components_(self) -> Array:
        """The linear kernel's unit axes, one to a row, as in ``PCA``."""
        return self._array(Model.components)

    @property
    def n_components_(self) -> int:
        """The number of components."""
        return self._fitted().n_components

    @property
    def fit_report_(self) -> dict[str, Any]:
        """How the fit ran: its ``route``, ``precision``, ``passes`` and ``residual``. Not saved."""
        report = self._fitted().report()
        if report is None:
            raise AttributeError("A fit's report is not saved, so a loaded model has none.")
        return report

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = _kernels.has(self.kernel, "is_matrix")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not self._is_copied_out(name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        migrate(state)
        super().__setstate__(state)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _is_copied_out(self, name: str) -> bool:
        return name.endswith("_") and isinstance(getattr(type(self), name, None), cached_property)

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        return self._model

    def _array(self, copy_out: Callable[[Model], Any]) -> Array:
        model = self._fitted()
        value = _input.from_extension(copy_out(model))
        if value is None:
            name = copy_out.__name__.replace("_", " ")
            raise AttributeError(f"This {type(self).__name__} was fitted without {name}.")
        # Variances are squares, and can be too small for float32 where the scores are not.
        is_tiny = value.ndim == 1 and np.any((value != 0) & (abs(value) < np.finfo("f4").tiny))
        is_single = model.is_single and not is_tiny
        array: Array = value.astype(np.float32) if is_single else value
        return array

    def _checked_params(self) -> dict[str, Any]:
        """Return the parameters, with a seed in place of a RandomState, and a kernel's name."""
        params = self._valid_params()
        if callable(self.kernel):
            params["kernel"] = "callable"
        if isinstance(self.random_state, np.random.RandomState):
            # The RandomState itself advances only when the fit is adopted.
            params["random_state"] = copy.deepcopy(self.random_state).randint(2**31)
        return params

    def _unfitted(self, params: dict[str, Any]) -> Model:
        raise NotImplementedError

    def _function(self) -> CallableKernel | None:
        """Return the callable kernel of the next fit."""
        return CallableKernel(self.kernel, self.kernel_params) if callable(self.kernel) else None

    def _fit(self, X: Any, *, with_scores: bool) -> Any:
        unfitted, function = self._unfitted(self._checked_params()), self._function()
        X, names = _input.check_training(self, X)
        rows, scores = _input.to_extension(X), None
        if with_scores:
            model, scores = run(self, lambda call: unfitted.fit_transform(rows, call), function)
        else:
            model = run(self, lambda call: unfitted.fit(rows, call), function)
        self._adopt(model, names, function)
        return scores

    def _adopt(
        self, model: Model, names: NDArray[Any] | None, function: CallableKernel | None = None
    ) -> None:
        """Swap in a new fit. Warnings come first, because they may be raised as errors."""
        for message in model.warnings():
            warnings.warn(message, UserWarning, stacklevel=4)
        state: dict[str, Any] = {"_model": model, "n_features_in_": model.n_features}
        state["gamma_"] = model.gamma
        if model.gamma is None:
            state["gamma_"] = self.gamma if isinstance(self.gamma, Real) else 1 / model.n_features
        if function is not None:
            state["_callable"] = function
        if names is not None:
            state["feature_names_in_"] = names
        outdated = ("feature_names_in_", "_callable")
        kept = {
            name: value
            for name, value in vars(self).items()
            if name not in outdated and not self._is_copied_out(name)
        }
        self.__dict__ = kept | state
        if isinstance(self.random_state, np.random.RandomState):
            self.random_state.randint(2**31)

    def _apply(self, method: _methods.Method, X: Any) -> Array:
        self._fitted()
        if _input.is_dask(X):
            from . import _dask

            lazy: Array = _dask.apply(self, method, X)
            return lazy
        return self._compute(method.compute, method.check(self, X))

    def _compute(self, compute: Callable[..., Array], X: Any) -> Array:
        """Run one of the model's methods on checked rows."""
        model, rows = self._model, _input.to_extension(X)
        return run(self, lambda call: compute(model, rows, call), self._callable)
