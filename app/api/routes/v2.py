"""The Open Inference Protocol, as KServe and Triton's clients speak it."""

from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Response
from numpy.typing import NDArray
from pydantic import BaseModel

from app import __version__
from app.api.exchange import Exchange
from app.api.gate import CurrentExchange, CurrentService
from app.api.responses import JsonResponse
from app.api.schemas import RAW, UPLOAD_STATUSES, errors, inline_schema, request_body
from app.api.service import Service
from app.api.tensors import (
    HEADER_LENGTH,
    InferenceRequest,
    Message,
    Output,
    RequestedOutput,
    encode_message,
    parse_message,
    read_files,
    read_pixels,
)
from app.arrays import Floats, Pixels
from app.errors import BadValueError, DigitsError, ModelNotFoundError, UnsupportedImageError
from app.imaging.preprocessing import Frame
from app.inference.batcher import Batcher

NAME = "digits"
MODEL = f"/v2/models/{NAME}"
_VERSION = f"{MODEL}/versions/{{version}}"


class V2Error(BaseModel):
    error: str


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str = NAME
    versions: list[str]
    platform: str = "numpy_npy"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class OutputTensor(TensorMetadata):
    parameters: dict[str, int] | None = None
    data: list[float | bool | str] | None = None


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


router = APIRouter(tags=["Open Inference Protocol"], responses=errors(401, 503, shape=V2Error))


@router.get("/v2")
@router.get("/v2/", include_in_schema=False)
async def server_metadata() -> dict[str, str | list[str]]:
    extensions = ["binary_tensor_data", "classification", "model_configuration"]
    return {"name": "digit-server", "version": __version__, "extensions": extensions}


@router.get("/v2/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/v2/health/ready")
async def server_ready(service: CurrentService) -> dict[str, bool]:
    service.rollout.current()
    return {"live": True, "ready": True}


@router.get(f"{MODEL}/ready")
@router.get(f"{_VERSION}/ready", include_in_schema=False)
async def model_ready(exchange: CurrentExchange, service: CurrentService) -> dict[str, str | bool]:
    _batcher(exchange, service)
    return {"name": NAME, "ready": True}


@router.get(MODEL)
@router.get(_VERSION, include_in_schema=False)
async def model_metadata(exchange: CurrentExchange, service: CurrentService) -> ModelMetadata:
    """A request sends one of the two inputs. `uncertain` comes only when it is asked for."""
    model = _batcher(exchange, service).classifier.model
    pixels, *_, classes = model.manifest.layer_sizes
    return ModelMetadata(
        versions=[model.version],
        inputs=[
            TensorMetadata(name="pixels", datatype="UINT8", shape=[-1, pixels]),
            TensorMetadata(name="image", datatype="BYTES", shape=[-1]),
        ],
        outputs=[
            TensorMetadata(name="probabilities", datatype="FP32", shape=[-1, classes]),
            TensorMetadata(name="uncertain", datatype="BOOL", shape=[-1]),
        ],
    )


@router.get(f"{MODEL}/config")
@router.get(f"{_VERSION}/config", include_in_schema=False)
async def model_config(exchange: CurrentExchange, service: CurrentService) -> dict[str, Any]:
    """The metadata again, in the form that Triton's tools read."""
    metadata = await model_metadata(exchange, service)

    def configured(tensor: TensorMetadata) -> dict[str, Any]:
        data_type = f"TYPE_{tensor.datatype}".replace("BYTES", "STRING")
        return {"name": tensor.name, "data_type": data_type, "dims": tensor.shape[1:]}

    return {
        "name": NAME,
        "platform": metadata.platform,
        "max_batch_size": service.settings.max_batch_images,
        "input": [configured(tensor) | {"optional": True} for tensor in metadata.inputs],
        "output": [configured(tensor) for tensor in metadata.outputs],
        "dynamic_batching": {},
    }


@router.post(
    f"{MODEL}/infer",
    response_model=InferenceResponse,
    responses={200: {"content": {"application/octet-stream": {}}}}
    | errors(*UPLOAD_STATUSES, shape=V2Error),
    openapi_extra=request_body({"application/json": inline_schema(InferenceRequest), **RAW}),
)
@router.post(f"{_VERSION}/infer", include_in_schema=False)
async def infer(exchange: CurrentExchange, service: CurrentService) -> Response:
    """JSON or binary tensors. `Inference-Header-Content-Length` says where the JSON ends."""
    if exchange.headers.get(b"content-encoding", b"identity") != b"identity":
        raise UnsupportedImageError("Compressed requests are not supported. Send it uncompressed.")
    body = await exchange.body()
    batcher = _batcher(exchange, service)
    header_length = exchange.headers.get(HEADER_LENGTH.encode())
    # Parsed JSON is many times its size; binary tensors are only looked at.
    parse = partial(parse_message, header_length, service.settings)
    message = await service.unpack(exchange, body, parse, growth=32)
    pixels, doubtful = await _inputs(exchange, service, batcher, message)
    probabilities = await service.probabilities(exchange, batcher, pixels)
    confidences = probabilities.max(axis=1).tolist()
    uncertain = np.fromiter(map(batcher.classifier.uncertain, confidences, doubtful), np.bool_)
    service.metrics.count_answers(len(uncertain), int(uncertain.sum()))

    request, model = message.request, batcher.classifier.model
    fields = {"model_name": NAME, "model_version": model.version}
    if request.id is not None:
        fields["id"] = request.id
    outputs = [
        Output(
            wanted.name,
            _output(wanted, probabilities, uncertain, model.manifest.classes),
            bool(
                wanted.parameters.get("binary_data", request.parameters.get("binary_data_output"))
            ),
        )
        for wanted in request.outputs or [RequestedOutput(name="probabilities")]
    ]
    text, tensors = encode_message(fields, outputs)
    if not tensors:
        return JsonResponse(text)
    headers = {HEADER_LENGTH: str(len(text))}
    return Response(b"".join([text, *tensors]), 200, headers, "application/octet-stream")


@router.api_route("/v2/models/{name}", methods=["GET"], include_in_schema=False)
@router.api_route("/v2/models/{name}/{rest:path}", methods=["GET", "POST"], include_in_schema=False)
async def other_model(name: str) -> None:
    if name == NAME:
        raise ModelNotFoundError("The model has no such route. They are listed at /docs.")
    raise ModelNotFoundError(f"There is no model {name[:80]!r}. The one served is {NAME!r}.")


def _batcher(exchange: Exchange, service: Service) -> Batcher:
    batcher = service.rollout.current()
    served = batcher.classifier.model.version
    if (wanted := exchange.scope.get("path_params", {}).get("version", served)) != served:
        raise ModelNotFoundError(f"Version {wanted[:80]!r} is not served. {served!r} is.")
    return batcher


async def _inputs(
    exchange: Exchange, service: Service, batcher: Batcher, message: Message
) -> tuple[Pixels, list[bool]]:
    """Framed rows [N, D], and which of them framing had doubts about."""
    classifier, name = batcher.classifier, message.request.inputs[0].name
    if name == "pixels":
        pixels = read_pixels(message, classifier.preprocessing.shape, service.settings)
        message.request.inputs[0].data = None  # eight bytes a pixel, not to be kept while we wait
        return pixels, [False] * len(pixels)
    if name != "image":
        raise BadValueError(f"There is no input {name[:80]!r}. Send `pixels` or `image`.")
    frames: list[Frame] = []
    for result in await service.prepare(exchange, batcher, read_files(message, service.settings)):
        if isinstance(result, DigitsError):  # a tensor has no place for an error
            raise type(result)(f"Image {len(frames)}: {result}")
        frames.append(result)
    return classifier.rows([frame.pixels for frame in frames]), [frame.doubtful for frame in frames]


def _output(
    wanted: RequestedOutput,
    probabilities: Floats,
    uncertain: NDArray[np.bool_],
    classes: tuple[str, ...],
) -> NDArray[Any]:
    if wanted.name == "uncertain":
        return uncertain
    if wanted.name != "probabilities":
        raise BadValueError(f"There is no output {wanted.name[:80]!r}. Ask for `probabilities`.")
    count = wanted.parameters.get("classification", 0)
    if not isinstance(count, int) or count < 0:
        raise BadValueError("The parameter `classification` must be a number of classes.")
    if not count:
        return probabilities
    ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, : min(count, len(classes))]
    rows = zip(probabilities.tolist(), ranks.tolist(), strict=True)
    ranked = [[f"{row[index]:f}:{index}:{classes[index]}" for index in top] for row, top in rows]
    return np.array(ranked, object).reshape(ranks.shape)
