"""Writing and running ONNX models, in a form that old runtimes read too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from .errors import require

OPSET, IR_VERSION = 13, 7  # those of ONNX 1.8

Signature = Mapping[str, tuple[int, int]]  # by name: an `onnx.TensorProto` type, and the columns of N rows


def serialize(
    name: str, nodes: Sequence[Any], inputs: Signature, outputs: Signature, constants: Mapping[str, NDArray[Any]]
) -> bytes:
    """A model of nodes made by `onnx.helper.make_node`."""
    onnx = require("onnx")
    ends = (
        [onnx.helper.make_tensor_value_info(end, kind, ["N", columns]) for end, (kind, columns) in signature.items()]
        for signature in (inputs, outputs)
    )
    stored = [onnx.numpy_helper.from_array(value, key) for key, value in constants.items()]
    graph, opsets = onnx.helper.make_graph(nodes, name, *ends, stored), [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(graph, producer_name="landmark2vec_ros", opset_imports=opsets, ir_version=IR_VERSION)
    return model.SerializeToString()


def open_session(model: bytes) -> Any:
    """An onnxruntime session on one thread: the models are small, and a robot's cores are busy."""
    runtime = require("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
