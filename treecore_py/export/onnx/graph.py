"""An ONNX graph under construction."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML_OPERATORS = ("TreeEnsemble", "LabelEncoder")
OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10  # the first with these operator sets; runtimes refuse versions newer than they know


class Graph:
    """Values are known by their names. Inner names start with `prefix`, as no input's name does."""

    def __init__(self, input_names: list[str]) -> None:
        self.prefix, lines = "_", "\n".join(["", *input_names])
        while f"\n{self.prefix}" in lines:
            self.prefix += "_"
        self.proto = onnx.ModelProto(ir_version=IR_VERSION, producer_name="treecore")
        self.proto.opset_import.extend(helper.make_opsetid(*pair) for pair in OPSETS.items())
        self.body = self.proto.graph
        self.body.name = "treecore"

    def input(self, name: str, dtype: Any, *shape: int) -> str:
        self.body.input.append(_described(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        while any(name == given.name for given in self.body.input):
            name += "_"
        self.body.node.append(helper.make_node("Identity", [value], [name]))
        self.body.output.append(_described(name, dtype, shape))

    def constant(self, value: Any) -> str:
        name = f"{self.prefix}constant{len(self.body.initializer)}"
        self.body.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Add a node and return its first output. Inputs that are not names become constants.

        Array attributes become tensors, and lists become lists of integers.
        """
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [f"{self.prefix}{operator}{len(self.body.node)}_{k}" for k in range(outputs)]
        domain = "ai.onnx.ml" if operator in ML_OPERATORS else ""
        node = self.body.node.add(op_type=operator, domain=domain, input=names, output=results)
        for name, value in attributes.items():
            if isinstance(value, list):  # `make_attribute` would inspect each of millions of items
                node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value)
            else:
                tensor = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(name, tensor))
        return results[0]

    def columns(self, matrix: str, positions: Any) -> str:
        return self("Gather", matrix, np.asarray(positions, np.int64), axis=1)

    def beside(self, matrices: list[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self("Concat", *matrices, axis=1)

    def zeros(self, matrix: str) -> str:
        """One column of zeros, as long as `matrix`."""
        shape = self("Concat", self("Shape", matrix, end=1), [1], axis=0)
        return self("ConstantOfShape", shape, value=np.zeros(1))


def _described(name: str, dtype: Any, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *shape]
    )
