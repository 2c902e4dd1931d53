"""A fitted estimator and an input-space distance, which give the two statistics of a row."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from .._base import BaseKernelPCA
from .._errors import ComputationError
from .._input import check_rows
from .._pipelines import dropped_columns, earlier_steps, last_step
from .._sklearn import count_rows
from .default import DefaultPipeline
from .distance import LowRankDistance, fit_distance, is_wide
from .raw import RawColumns
from .tables import Floats, has_columns, sample, widened

#: The relative error of a statistic. float64's is that of its eigenvalues; float32's is 100 ε.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-9, 1e-5
#: The squared distance of 100,000 σ in one column. No training rows make that normal.
_HIGHEST_LIMIT = 1e10
#: Stands for a statistic that overflowed. Sums and differences of it are still finite.
OVERFLOW = 1e300
#: The distance is a summary of second moments, which have settled by this many rows.
_MOST_ROWS = 50_000


class Monitor:
    """Both statistics are taken on prepared rows: those that reach a pipeline's last step.

    The default estimator counts as a single step, because its ranks would bend linear relations.
    """

    def __init__(self, estimator: Any, X: Any, *, wide: bool | None = None) -> None:
        """Take an estimator that has been fitted to X, and fit the rest."""
        self.estimator = estimator
        X = sample(X, _MOST_ROWS)
        rows = check_rows(self.prepare(X))
        self.rounding = _SINGLE_ROUNDING if rows.dtype == np.float32 else _DOUBLE_ROUNDING
        self.distance = fit_distance(rows, wide=is_wide(rows) if wide is None else wide)
        self.raw: RawColumns | None = None
        self.keeps_columns = self._keeps_columns()
        if self.steps and has_columns(X):
            self.raw = RawColumns(X, with_choices=not self.keeps_columns)
            if not self.keeps_columns:
                self.raw.forget(dropped_columns(estimator))
                self.raw.ignore_unread(X, lambda X: self.distance(check_rows(self.prepare(X))))

    @property
    def model(self) -> Any:
        """The Kernel PCA."""
        return last_step(self.estimator)

    @property
    def is_default(self) -> bool:
        """Whether the model sees the prepared rows on a common scale."""
        return isinstance(self.estimator, DefaultPipeline)

    @property
    def steps(self) -> list[Any]:
        """The transformers that prepare raw rows."""
        return [] if self.is_default else earlier_steps(self.estimator)

    def rescaled(self, rows: Any) -> Any:
        """Return a prepared array as the model sees it."""
        return self.estimator[0].apply(rows) if self.is_default else rows

    def prepare(self, X: Any) -> Any:
        """Pass raw rows through all but the last step."""
        if not self.steps:
            return X
        X = widened(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def prepared_names(self) -> list[str] | None:
        """Return the names of the prepared columns, if every step can give them."""
        names = getattr(self.estimator, "feature_names_in_", None)
        try:
            for step in self.steps:
                names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            return None
        return None if names is None else list(names)

    def statistics(self, X: Any) -> Floats:
        """Return each raw row's reconstruction error and squared distance."""
        prepared, model = self.prepare(X), self.estimator if self.is_default else self.model
        try:
            errors = model.reconstruction_error(prepared)
        except ComputationError:
            errors = self.errors(check_rows(prepared))
        with np.errstate(over="ignore", invalid="ignore"):
            distances = self.distance(check_rows(prepared))
            if self.raw is not None:
                distances = np.maximum(distances, self.raw.overshoots(X).max(axis=1))
        return np.fmin(np.column_stack([errors, distances]), OVERFLOW)

    def unnamed_model(self) -> Any:
        """Return the Kernel PCA, made to take arrays even if it was fitted on a frame."""
        model = copy.copy(self.model)
        vars(model).pop("feature_names_in_", None)
        return model

    def errors(self, rows: Any) -> Floats:
        """Return the reconstruction errors of a prepared array, halving it to find any overflow."""
        rows = rows.astype(np.float64, copy=False)
        try:
            return np.asarray(self.unnamed_model().reconstruction_error(self.rescaled(rows)))
        except ComputationError:
            middle = rows.shape[0] // 2
            if middle == 0:
                return np.array([OVERFLOW])
            return np.concatenate([self.errors(rows[:middle]), self.errors(rows[middle:])])

    def floors(self) -> Floats:
        """Return the value of each statistic below which it is rounding noise."""
        variance = 1.0
        if isinstance(self.model, BaseKernelPCA) and self.model.explained_variance_ratio_.any():
            variance = self.model.explained_variance_[0] / self.model.explained_variance_ratio_[0]
        # The distance is in σ², so its scale is 1; a small variance magnifies its rounding.
        return np.array([self.rounding * abs(float(variance)), np.sqrt(self.rounding)])

    def settled(self, limits: Floats) -> Floats:
        """Return the limits within reach, and clear of the rounding of a value equal to one."""
        within_reach: Floats = np.minimum(limits, [OVERFLOW / 2, _HIGHEST_LIMIT])
        return within_reach * (1 + self.rounding)

    def held_out_statistics(self, train: Any, test: Any) -> Floats:
        """Fit a like monitor to the training rows, and return the test rows' statistics."""
        with warnings.catch_warnings():
            # The main fit has already said whatever there is to say about these settings.
            warnings.simplefilter("ignore", UserWarning)
            try:
                return self._refit_and_score(self.estimator, train, test)
            except ValueError:
                if not self.steps:
                    raise
                # An encoder refuses a rare level that its fold lacks, so keep the fitted steps.
                return self._refit_and_score(self.model, self.prepare(train), self.prepare(test))

    def _refit_and_score(self, fitted: Any, train: Any, test: Any) -> Floats:
        estimator = clone(fitted)
        model = last_step(estimator)
        if isinstance(model, BaseKernelPCA):
            model.set_params(fit_inverse_transform=False, verbose=False)
            # A share could keep another count here, whose errors are on another scale.
            if model.n_components is not None:
                count = min(len(self.model.eigenvalues_), count_rows(train))
                model.set_params(n_components=max(count, 1))
        wide = isinstance(self.distance, LowRankDistance)
        fold = Monitor(estimator.fit(train), train, wide=wide)
        statistics = fold.statistics(test)
        # A fold has fewer rows to estimate the correlations from, which lengthens its distances.
        statistics[:, 1] *= min(1, self.distance.inflation / fold.distance.inflation)
        return statistics

    def _keeps_columns(self) -> bool:
        """Tell whether prepared column j stands for raw column j."""
        if not self.steps:
            return True
        width = getattr(self.estimator, "n_features_in_", 0)
        names = getattr(self.estimator, "feature_names_in_", [f"x{j}" for j in range(width)])
        return self.prepared_names() == list(names)
