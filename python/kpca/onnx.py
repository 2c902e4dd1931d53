"""Export to ONNX. Once this module is imported, ``skl2onnx.to_onnx`` takes both estimators.

The graph computes ``transform``, with standard operators only. It needs the ``onnx`` extra.
"""

from typing import Any

import numpy as np

try:
    from onnx import helper
    from skl2onnx import update_registered_converter
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"kpca.onnx needs {error.name}; install kpca with its `onnx` extra.", name=error.name
    ) from error

from ._exact import KernelPCA
from ._nystrom import NystromKernelPCA
from ._onnx_graph import LEAST_OPSET
from ._onnx_scores import scores_graph

__all__ = ["register"]


def register(cls: type[KernelPCA] | type[NystromKernelPCA]) -> None:
    """Let skl2onnx convert a subclass, which it does not take for its parent.

    Parameters
    ----------
    cls : subclass of KernelPCA or NystromKernelPCA
        It must not override ``transform``.
    """
    if cls.transform is not KernelPCA.transform:
        raise ValueError(f"ONNX cannot express {cls.__name__}'s own transform.")
    alias = f"Kpca{cls.__name__}"
    update_registered_converter(cls, alias, _describe_output, _convert)


def _is_double(operator: Any) -> bool:
    return any(isinstance(given.type, DoubleTensorType) for given in operator.inputs)


def _describe_output(operator: Any) -> None:
    shape = [operator.inputs[0].get_first_dimension(), operator.raw_operator._fitted().n_components]
    tensor = DoubleTensorType if _is_double(operator) else FloatTensorType
    operator.outputs[0].type = tensor(shape)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < LEAST_OPSET:
        raise ValueError(
            f"kpca needs target_opset={LEAST_OPSET} or later, but got {container.target_opset}."
        )
    prefix = scope.get_unique_operator_name("kpca")
    dtype = np.dtype(np.float64 if _is_double(operator) else np.float32)
    scores = scores_graph(operator.raw_operator._fitted(), prefix, dtype)
    graph = scores.graph

    def add(kind: str, inputs: Any, outputs: Any, **attributes: Any) -> None:
        name = scope.get_unique_operator_name(f"{prefix}_{kind}")
        container.add_node(
            kind, list(inputs), list(outputs), name=name, op_version=LEAST_OPSET, **attributes
        )

    # A frame arrives as one input for each column.
    columns = [f"{prefix}_input{index}" for index in range(len(operator.inputs))]
    for given, column in zip(operator.inputs, columns, strict=True):
        add("Cast", [given.full_name], [column], to=graph.element_type)
    add("Concat", columns, [graph.input.name], axis=1)
    for name, array in graph.constants.items():
        container.add_initializer(name, graph.element_type, list(array.shape), array.ravel())
    for node in graph.nodes:
        attributes = {field.name: helper.get_attribute_value(field) for field in node.attribute}
        add(node.op_type, node.input, node.output, **attributes)
    result = operator.outputs[0].full_name
    add("Cast", [scores.name], [result], to=helper.np_dtype_to_tensor_dtype(dtype))


register(KernelPCA)
register(NystromKernelPCA)
