"""A kernel given as a Python function. Its values reach Rust as a precomputed matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels

from ._input import Array


class CallableKernel:
    """The function and its parameters as they were at the fit, with the training rows."""

    def __init__(
        self, function: Callable[..., float], params: Any, rows: Any, n_jobs: int | None
    ) -> None:
        self.function = function
        self.params = dict(params or {})
        self.rows = rows.copy()
        self.n_jobs = n_jobs
        self.scores: Array | None = None
        self.ridge: Any = None

    def matrix(self, X: Any, Y: Any = None) -> Any:
        return pairwise_kernels(X, Y, metric=self.function, n_jobs=self.n_jobs, **self.params)

    def diagonal(self, X: Any) -> list[float]:
        return [self.matrix(X[i : i + 1]).item() for i in range(X.shape[0])]

    def learn_inverse(self, scores: Array, alpha: float) -> None:
        rows = self.rows if isinstance(self.rows, np.ndarray) else self.rows.toarray()
        self.scores, self.mean = scores.copy(), rows.mean(axis=0)
        self.ridge = KernelRidge(alpha=alpha, kernel="precomputed")
        self.ridge.fit(self.matrix(scores), rows - self.mean)

    def invert(self, scores: Any) -> Array:
        if self.ridge is None:
            raise NotFittedError("A callable kernel inverts only with fit_inverse_transform=True.")
        rows: Array = self.ridge.predict(self.matrix(scores, self.scores)) + self.mean
        return rows
