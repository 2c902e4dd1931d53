"""scores = k(X, B)·A − b as an ONNX graph, in the cheapest arithmetic that is accurate."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _input, _kpca
from ._input import Array
from ._onnx_graph import Graph, Value
from ._runtime import run_plainly

#: The error allowed on the trial rows, over their largest score: a tenth of what is promised.
_TOLERANCES = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-7}
#: Rows of B on which each arithmetic is tried. Rounding is worst on them, where distances cancel.
_TRIAL_ROWS = 64


def scores_graph(model: _kpca.Model, prefix: str, dtype: Any) -> Value:
    """Return the output of a graph that is accurate for a result of this type.

    float32 cannot resolve a tiny γ, nor can ‖x‖² − 2x·y + ‖y‖² resolve far-apart clusters. So each
    cheaper arithmetic is tried against float64 with plain differences, and kept only if it agrees.
    """
    if model.kernel not in _KERNELS:
        raise ValueError(
            f"ONNX cannot express a {model.kernel} kernel. Fit with one of {', '.join(_KERNELS)}; "
            "or store the model with pickle or skops."
        )
    formula, dtype = _Formula(model), np.dtype(dtype)
    careful = formula.scores(Graph(prefix, np.float64), by_differences=True)
    picks = np.random.default_rng(0).permutation(len(formula.basis))[:_TRIAL_ROWS]
    rows = formula.basis[picks].astype(dtype)
    expected = careful.graph.evaluate(careful, rows)
    allowed = _TOLERANCES[dtype] * np.abs(expected).max(initial=0)
    for arithmetic in dict.fromkeys([dtype, np.dtype(np.float64)]):
        quick = formula.scores(Graph(prefix, arithmetic), by_differences=False)
        if np.all(np.abs(quick.graph.evaluate(quick, rows) - expected) <= allowed):
            return quick
    return careful


class _Formula:
    """The numbers that prediction needs."""

    def __init__(self, model: _kpca.Model) -> None:
        parts = run_plainly(lambda call: _kpca.formula(model, call))
        basis = _input.from_extension(model.basis())
        self.basis: Array = np.asarray(_input.to_dense(basis), float)
        self.kernel, self.gamma = model.kernel, model.gamma or 0.0
        self.degree, self.coef0, self.nu = (float(parts[key]) for key in ("degree", "coef0", "nu"))
        self.is_linear, self.coefficients = parts["is_linear"], np.asarray(parts["coefficients"])
        self.shift, self.offsets = np.array(parts["shift"]), np.array(parts["offsets"])
        self.by_differences = False

    def scores(self, graph: Graph, *, by_differences: bool) -> Value:
        self.by_differences = by_differences
        offsets = self.offsets
        if self.is_linear:
            offsets = offsets + (self.shift - self._rounded_shift(graph)) @ self.coefficients
        return _KERNELS[self.kernel](self, graph.input) @ self.coefficients - offsets

    def linear(self, X: Value) -> Value:
        """Return the shifted rows: B is folded into the coefficients."""
        return X - self._rounded_shift(X.graph)

    def cosine(self, X: Value) -> Value:
        return self.linear(X.over(self._row_sums(X * X).then("Sqrt")))

    def poly(self, X: Value) -> Value:
        return (X @ (self.gamma * self.basis.T) + self.coef0).then("Pow", self.degree)

    def sigmoid(self, X: Value) -> Value:
        return (X @ (self.gamma * self.basis.T) + self.coef0).then("Tanh")

    def rbf(self, X: Value) -> Value:
        return (self._squared_distances(X) * -self.gamma).then("Exp")

    def matern(self, X: Value) -> Value:
        r = (self._squared_distances(X) * (2 * self.nu * self.gamma)).then("Sqrt")
        decay = r.then("Neg").then("Exp")
        if self.nu == 0.5:
            return decay
        return decay * (r + 1 if self.nu == 1.5 else r * r * (1 / 3) + r + 1)

    def laplacian(self, X: Value) -> Value:
        return (self._manhattan_distances(X) * -self.gamma).then("Exp")

    def chi2(self, X: Value) -> Value:
        distances = X.graph.sum_over_features(
            lambda x, B: _square(x - B).over(x + B), X, self.basis
        )
        return (distances * -self.gamma).then("Exp")

    def tanimoto(self, X: Value) -> Value:
        dots = X @ self.basis.T
        union: Value = self._row_sums(X * X) + np.sum(self.basis**2, axis=1) - dots
        # As 1 − distance, so that two empty rows give 1.
        return (dots - union).over(union) + 1

    def minmax(self, X: Value) -> Value:
        # Σ max − Σ min is the Manhattan distance, and Σ max + Σ min is the sum of both rows.
        gaps = self._manhattan_distances(X)
        totals: Value = self._row_sums(X) + self.basis.sum(axis=1)
        return gaps.over(totals + gaps) * -2 + 1

    def _rounded_shift(self, graph: Graph) -> Array:
        """Return the shift as the graph will hold it, so that B and b can allow for that."""
        with np.errstate(over="ignore"):
            return self.shift.astype(graph.dtype).astype(np.float64)

    def _row_sums(self, X: Value) -> Value:
        return X @ np.ones((self.basis.shape[1], 1))

    def _manhattan_distances(self, X: Value) -> Value:
        return X.graph.sum_over_features(lambda x, B: (x - B).then("Abs"), X, self.basis)

    def _squared_distances(self, X: Value) -> Value:
        if self.by_differences:
            return X.graph.sum_over_features(lambda x, B: _square(x - B), X, self.basis)
        shift = self._rounded_shift(X.graph)
        X, B = X - shift, self.basis - shift
        norms: Array = np.sum(B**2, axis=1)
        return (X @ (-2 * B.T) + norms + self._row_sums(X * X)).then("Max", 0)


def _square(value: Value) -> Value:
    return value * value


_KERNELS: dict[str, Callable[[_Formula, Value], Value]] = {
    "linear": _Formula.linear,
    "poly": _Formula.poly,
    "rbf": _Formula.rbf,
    "sigmoid": _Formula.sigmoid,
    "cosine": _Formula.cosine,
    "laplacian": _Formula.laplacian,
    "matern": _Formula.matern,
    "chi2": _Formula.chi2,
    "tanimoto": _Formula.tanimoto,
    "minmax": _Formula.minmax,
}
