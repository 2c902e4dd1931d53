"""The estimator that the detector uses when it is given none."""

import warnings
from typing import Any

from sklearn.pipeline import Pipeline

from .. import _positions
from .._exact import KernelPCA
from .._input import Array
from .._kernels import median_gamma
from .._nystrom import NystromKernelPCA
from .._sklearn import count_rows
from .scaling import CommonScale
from .tables import sample

#: γ over the "median" rule's. In benches/detectors.py, 4 catches 2 points more than 1 does. Larger
#: ones bring normal rows so near the error's ceiling that the limit loses accuracy.
_GAMMA_FACTOR = 4
#: 0.9 misses some of the inside of a sphere there, and 0.999 gains nothing.
_VARIANCE_SHARE = 0.99
#: That share can need nearly every component, at a cost of n³ in each fold.
_MOST_EXACT_ROWS = 2000
#: `NystromKernelPCA`'s own default.
_LANDMARKS = 1000


class DefaultPipeline(Pipeline):
    """An rbf model behind a `CommonScale`. The detector's distance is on the rows before both."""

    def reconstruction_error(self, X: Any) -> Array:
        """Return the model's reconstruction error of each raw row."""
        scale, model = self
        with _positions.columns_as(getattr(X, "columns", None)):
            errors: Array = model.reconstruction_error(scale.transform(X))
        return errors


def fit_default(X: Any) -> DefaultPipeline:
    """Fit both steps."""
    scale = CommonScale().fit(X)
    with _positions.columns_as(getattr(X, "columns", None)):
        return DefaultPipeline([("scale", scale), ("model", _fit_model(scale.transform(X)))])


def _fit_model(X: Any) -> KernelPCA | NystromKernelPCA:
    """Fit an rbf model: an exact one, or Nyström's for many rows."""
    with warnings.catch_warnings():
        # Advice on γ or landmarks is for those who chose them.
        warnings.simplefilter("ignore", UserWarning)
        gamma = _GAMMA_FACTOR * median_gamma(X)
        exact = KernelPCA(_VARIANCE_SHARE, kernel="rbf", gamma=gamma)
        if count_rows(X) <= _MOST_EXACT_ROWS:
            return exact.fit(X)
        # The landmarks may not reach the share, so count the components that it takes in a sample.
        count = len(exact.fit(sample(X, _LANDMARKS)).eigenvalues_)
        return NystromKernelPCA(count, gamma=gamma, n_landmarks=_LANDMARKS).fit(X)
