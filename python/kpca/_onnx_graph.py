"""A small builder of ONNX graphs, on whose values Python's arithmetic adds nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

#: The operators used here have had the same meaning, and float64 kernels, since this version.
LEAST_OPSET = 13


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. An operand that is a number or an array becomes a constant."""

    graph: "Graph"
    name: str

    def __add__(self, other: Any) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.then("Mul", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.then("MatMul", other)

    def then(self, operator: str, *others: Any) -> "Value":
        """Apply an operator to this value and any others."""
        return self.graph.apply(operator, self, *others)

    def over(self, divisor: "Value") -> "Value":
        """Divide by a value that is not negative, with 0/0 = 0."""
        return self.then("Div", divisor.then("Max", np.finfo(self.graph.dtype).tiny))


class Graph:
    """Nodes and constants from one input, all of one float type. Names begin with `prefix`."""

    def __init__(self, prefix: str, dtype: Any) -> None:
        self.prefix, self.dtype = prefix, np.dtype(dtype)
        self.element_type = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}
        self.input = Value(self, f"{prefix}_rows")

    def apply(self, operator: str, *operands: Any) -> Value:
        """Add a node with one output."""
        result = self._next_value()
        names = [self._name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, names, [result.name]))
        return result

    def sum_over_features(self, term: Callable[[Value, Value], Value], X: Value, B: Any) -> Value:
        """Return Σ_f term(X[i, f], B[j, f]) at [i, j].

        It loops over the rows of X, because all the terms at once would take rows·n·d numbers.
        """
        result = self._next_value()
        body = Graph(f"{result.name}_loop", self.dtype)
        basis = Value(body, f"{body.prefix}_basis")
        carried = basis.then("Identity")
        sums = term(body.input, basis) @ np.ones(B.shape[1])
        loop = body._proto([basis, body.input], [carried, sums])
        inputs, outputs = [self._name_of(B), X.name], [f"{result.name}_basis", result.name]
        self.nodes.append(helper.make_node("Scan", inputs, outputs, body=loop, num_scan_inputs=1))
        return result

    def evaluate(self, output: Value, rows: Any) -> Any:
        """Compute a value with ONNX's own NumPy runtime."""
        runtime = ReferenceEvaluator(self._proto([self.input], [output]), opsets={"": LEAST_OPSET})
        with np.errstate(all="ignore"):
            results: Any = runtime.run(None, {self.input.name: rows.astype(self.dtype)})
        return results[0]

    def _next_value(self) -> Value:
        return Value(self, f"{self.prefix}_{len(self.nodes)}")

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        name = f"{self.prefix}_constant{len(self.constants)}"
        with np.errstate(over="ignore"):
            self.constants[name] = np.array(operand, dtype=self.dtype, order="C")
        return name

    def _proto(self, inputs: list[Value], outputs: list[Value]) -> Any:
        def described(values: list[Value]) -> list[Any]:
            return [helper.make_tensor_value_info(v.name, self.element_type, None) for v in values]

        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        return helper.make_graph(
            self.nodes, self.prefix, described(inputs), described(outputs), constants
        )
