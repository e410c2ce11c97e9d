"""A model as an ONNX graph: raw 0..255 `pixels` [N, in] to `probabilities` [N, C]."""

import json

from app.errors import BadValueError
from app.store.model import Model

# Old enough for any runtime in use, and for vendors' converters.
_OPSET = 13
_IR_VERSION = 7


def onnx_file(model: Model) -> bytes:
    try:
        from onnx import TensorProto, checker, helper, numpy_helper
    except ImportError as error:
        raise BadValueError("ONNX needs an extra. Install digit-server[onnx].") from error

    network, manifest = model.network, model.manifest
    nodes, parameters, values = [], [], "pixels"
    for number, (weights, bias) in enumerate(network.layers, start=1):
        w, b, dense, rectified = (f"{name}{number}" for name in ("w", "b", "fc", "relu"))
        parameters += [numpy_helper.from_array(weights, w), numpy_helper.from_array(bias, b)]
        nodes.append(helper.make_node("Gemm", [values, w, b], [dense]))
        if number == len(network.layers):
            nodes.append(helper.make_node("Softmax", [dense], ["probabilities"], axis=1))
        elif slope := network.leaky_slope:
            nodes.append(helper.make_node("LeakyRelu", [dense], [rectified], alpha=slope))
        else:
            nodes.append(helper.make_node("Relu", [dense], [rectified]))
        values = rectified

    inputs, *_, classes = network.sizes
    graph = helper.make_graph(
        nodes,
        model.version,
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["N", inputs])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", classes])],
        parameters,
    )
    exported = helper.make_model(
        graph,
        producer_name="digit-server",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    described = manifest.model_dump(
        mode="json", include={"classes", "input_shape", "preprocessing"}
    )
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in described.items()})
    checker.check_model(exported, full_check=True)
    return bytes(exported.SerializeToString())
