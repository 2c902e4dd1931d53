"""scikit-learn's protocol around an immutable Rust model, for every estimator."""

import copy
import json
import os
import sys
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _frames, _input, _kernels, _labels, _methods, _placement, _positions
from ._callable import CallableKernel, migrate
from ._clipping import clipped
from ._copies import COPIES, copied_names, copied_out
from ._distances import has_ids
from ._input import Array
from ._kpca import Model
from ._metrics import CallableMetric
from ._overridden import OverriddenKernel
from ._packing import pack, unpack
from ._runtime import Call, run, warn
from ._sklearn import Estimator, Interval, RealNotInt, count_rows

Self = TypeVar("Self", bound="ModelEstimator")
_Result = TypeVar("_Result")
_FUNCTIONS = (CallableKernel, CallableMetric, OverriddenKernel)


class ModelEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Fitting, projecting and saving.

    The fit lives in ``_model``, which is replaced whole or not at all. Fitted arrays are copied
    out of it when they are first read.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [
            Interval(Integral, 1, sys.maxsize, closed="both"),
            Interval(RealNotInt, 0, 1, closed="neither"),
            None,
        ],
        "n_jobs": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Integral, None, -1, closed="right"),
            None,
        ],
        "verbose": ["verbose"],
    }
    _model: Model
    _callable: CallableKernel | None = None
    #: The labels of a precomputed matrix's samples, unless ``feature_names_in_`` has them.
    _ids: list[str] | None = None

    def fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the components to the rows of X.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows, or the precomputed matrix between them.
        y : ignored
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A whole number stands for that many copies of the row, and 0 leaves it out.

        Returns
        -------
        self
        """
        self._fit_labelled(X, sample_weight, with_scores=False)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Array:
        """Fit the components to the rows of X and return their scores.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A whole number stands for that many copies of the row, and 0 leaves it out.
        **params : dict
            Passed to a subclass's own `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        if type(self).fit is ModelEstimator.fit and not params:
            scores: Array = self._fit_labelled(X, sample_weight, with_scores=True)
            return scores
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        self.fit(X, **params)
        return self._training_scores(X, sample_weight)

    def transform(self, X: Any) -> Array:
        """Project rows onto the components.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (n_rows, n_features)
            With a precomputed matrix, the values against the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            A lazy Dask array if X is a Dask array or frame. Under ``set_output("pandas")``, a Dask
            frame gives a lazy frame.
        """
        if self._ids:
            _labels.require_ids(X, self._ids)
        elif has_ids(X) and hasattr(self, "feature_names_in_"):
            _labels.require_ids(X, list(self.feature_names_in_))
        return self._apply(_methods.TRANSFORM, X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, for `kpca.load` or the Rust crate.

        A crash or a full disk leaves an earlier file whole. The file contains the training
        rows of an exact model, or the landmarks of a Nyström model.

        Parameters
        ----------
        path : str or path-like
        """
        model = self._fitted()
        record = self._record()
        names = getattr(self, "feature_names_in_", None)
        text = json.dumps(record, default=lambda value: np.asarray(value).tolist())
        model.save(path, None if names is None else list(names), text)

    @copied_out
    def eigenvalues_(self) -> Array:
        """The eigenvalues of the centred kernel matrix, in descending order."""
        return self._array(Model.eigenvalues)

    @copied_out
    def explained_variance_(self) -> Array:
        """The variance of each component's scores: eigenvalue/(n_samples − 1)."""
        return self._array(Model.explained_variance)

    @copied_out
    def explained_variance_ratio_(self) -> Array:
        """Each eigenvalue over the trace, or over the sum of the positive ones found if larger."""
        return self._array(Model.explained_variance_ratio)

    @copied_out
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
        tags.input_tags.pairwise = _kernels.has(self._kernel_name(), "is_matrix")
        tags.input_tags.positive_only = _kernels.has(self._kernel_name(), "is_non_negative")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != COPIES}
        # Plain data leaves skops no private class to ask the user about.
        if "_model" in state:
            _, (state["_model"],) = state["_model"].__reduce__()
        if "_callable" in state:
            state["_callable"] = pack(state["_callable"], _FUNCTIONS)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if isinstance(state.get("_model"), bytes):
            state["_model"] = Model(state["_model"])
        if "_callable" in state:
            state["_callable"] = unpack(state["_callable"], _FUNCTIONS)
        migrate(state)
        super().__setstate__(state)

    def __copy__(self: Self) -> Self:
        # The model is immutable, so a copy can share it and need not go through its bytes.
        twin = object.__new__(type(self))
        twin.__dict__ = {name: value for name, value in vars(self).items() if name != COPIES}
        return twin

    @property
    def _n_features_out(self) -> int:
        return self._fitted().n_components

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
        array: Array = value.astype(np.float32 if is_single else np.float64, copy=False)
        return array

    def _kernel_name(self) -> Any:
        """Return the name of the next fit's kernel in the extension's table."""
        raise NotImplementedError

    def _checked_params(self) -> dict[str, Any]:
        """Return the parameters as the extension takes them."""
        raise NotImplementedError

    def _unfitted(self, params: dict[str, Any]) -> Model:
        raise NotImplementedError

    def _function(self, X: Any, rows: Any, weights: Array | None) -> CallableKernel | None:
        """Return the Python function of a fit on X, which has been checked into these rows."""
        raise NotImplementedError

    def _record(self) -> dict[str, Any]:
        """Return what a model file keeps of the Python estimator."""
        # Not `get_params`: a file opens as the plain class, whose parameters a subclass's are not.
        plain = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("kpca."))
        params = {
            name: getattr(self, name) for name in sorted(vars(plain)["_parameter_constraints"])
        }
        record = {"params": params, "output": self._output_container()}
        return record | ({"ids": self._ids} if self._ids else {})

    def _restore(self, record: dict[str, Any]) -> None:
        """Take on what `_record` gave."""
        for name in record["params"].keys() & self._parameter_constraints.keys():
            setattr(self, name, record["params"][name])
        self.set_output(transform=record["output"])
        self._ids = record.get("ids")

    def _check_training(self, X: Any) -> tuple[Any, NDArray[Any] | None]:
        return _input.check_training(self, X)

    def _count_samples(self, checked: Any) -> int:
        return int(checked.shape[0])

    def _fit_labelled(self, X: Any, sample_weight: Any, *, with_scores: bool) -> Any:
        """Check the samples' labels, which a fit does not read, and then fit."""
        _labels.require_row_order(X, sample_weight, "sample_weight")
        ids = _labels.training_ids(X) if _kernels.has(self._kernel_name(), "is_matrix") else None
        scores = self._fit(X, sample_weight, with_scores=with_scores)
        self._ids = None if hasattr(self, "feature_names_in_") else ids
        return scores

    def _fit(self, X: Any, sample_weight: Any, *, with_scores: bool) -> Any:
        params = self._checked_params()
        is_mapped = _kernels.has(params["kernel"], "is_matrix") and _placement.is_memory_map(X)
        if is_mapped and params.get("cache_size", 0) is None:
            # The operating system caches a file already.
            params["cache_size"] = 0
        in_chunks = _placement.stays_in_chunks(X, params)
        X = _input.with_known_shape(X) if in_chunks else X
        checked, names = self._check_training(_placement.stand_in(X) if in_chunks else X)
        n_samples = self._count_samples(checked)
        weights = _input.check_weights(sample_weight, n_samples)
        params["n_components"] = clipped(params["n_components"], n_samples, weights)
        unfitted = self._unfitted(params)
        function, rows = self._function(X, checked, weights), _input.to_extension(checked)
        # The scores of rows of little weight come from their values, which a stand-in lacks.
        needs_pass = with_scores and in_chunks and weights is not None
        with _placement.workers(X, params, function) as workers:
            model, scores = self._run(
                lambda call: _placement.fit_rows(
                    unfitted, workers, rows, weights, with_scores and not needs_pass, call
                ),
                function,
                names,
            )
        if needs_pass:
            return self._adopt_after_transform(model, X)
        self._adopt(model, names, function)
        return scores

    def _adopt_after_transform(self, model: Model, X: Any) -> Array:
        """Return the scores of a Dask matrix, and swap in its fit only if that pass succeeds."""
        twin = copy.copy(self)
        twin._adopt(model, None)
        scores = np.asarray(twin._apply(_methods.TRANSFORM, X))
        self.__dict__ = twin.__dict__
        return scores

    def _training_scores(self, X: Any, sample_weight: Any) -> Array:
        """Return the scores of the rows as a subclass's `fit` passed them on, maybe changed."""
        vectors = self._fitted().eigenvectors()
        keeps_all = sample_weight is None or np.all(sample_weight)
        if vectors is None or not keeps_all or len(vectors) != count_rows(X):
            return self.transform(X)
        scores: Array = vectors * np.sqrt(self._model.eigenvalues().clip(0))
        return scores.astype(np.float32 if self._model.is_single else np.float64, copy=False)

    def _run(self, job: Callable[[Call], _Result], function: Any, names: Any) -> _Result:
        """Run a job on rows whose columns may have names, for its errors to use."""
        with _positions.columns_as(names):
            return run(self, job, function)

    def _adopt(
        self, model: Model, names: NDArray[Any] | None, function: CallableKernel | None = None
    ) -> None:
        """Swap in a new fit. Warnings come first, because they may be raised as errors."""
        for message in model.warnings():
            warn(message)
        state: dict[str, Any] = {"_model": model, "n_features_in_": model.n_features}
        if function is not None:
            state["_callable"] = function
        if names is not None:
            state["feature_names_in_"] = names
        cls: type = type(self)
        kept = dict(vars(self))
        for name in kept.keys() & {"feature_names_in_", "_callable", *copied_names(cls)}:
            del kept[name]
        self.__dict__ = kept | state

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
        takes_scores = compute is Model.inverse_transform
        names = None if takes_scores else vars(self).get("feature_names_in_")
        return self._run(lambda call: compute(model, rows, call), self._callable, names)


# scikit-learn wraps these two as the class is made, so no decorator could be outside its wrapper.
for _name in ("transform", "fit_transform"):
    setattr(ModelEstimator, _name, _frames.keeping_index(getattr(ModelEstimator, _name)))
