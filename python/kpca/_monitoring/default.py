"""The estimator that the detector uses when it is given none."""

import warnings
from typing import Any

from .._exact import KernelPCA
from .._kernels import median_gamma
from .._nystrom import NystromKernelPCA
from .._sklearn import count_rows
from .tables import sample

#: γ over the "median" rule's. In benches/detectors.py, 4 catches 4 points more than 1 does. Larger
#: ones add little, and bring normal rows so near the error's ceiling that the limit loses accuracy.
_GAMMA_FACTOR = 4
#: 0.9 misses some of the inside of a sphere there, and 0.999 gains nothing.
_VARIANCE_SHARE = 0.99
#: That share can need nearly every component, at a cost of n³ in each fold.
_MOST_EXACT_ROWS = 2000
#: `NystromKernelPCA`'s own default.
_LANDMARKS = 1000


def fit_default(X: Any) -> KernelPCA | NystromKernelPCA:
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
