"""Images in, digits out."""

from functools import partial

import orjson
from fastapi import APIRouter, Response

from app.api.exchange import Exchange
from app.api.gate import CurrentExchange, CurrentService
from app.api.payloads import NPY_MAGIC, form_files, framed_images, open_upload
from app.api.responses import JsonResponse
from app.api.schemas import (
    FILES,
    ONE_IMAGE,
    RAW,
    UPLOAD_STATUSES,
    Predictions,
    errors,
    request_body,
)
from app.api.service import Service
from app.arrays import Pixels
from app.imaging.decoding import EncodedImage
from app.imaging.encoding import png_data_url
from app.imaging.preprocessing import Frame
from app.inference.batcher import Batcher
from app.inference.classifier import Prediction
from app.inference.reading import Reading, propose, require_digit_model, resolve

router = APIRouter(tags=["Predictions"], responses=errors(*UPLOAD_STATUSES))

# Each is about a millisecond of the event loop.
_ANSWERS_A_TURN = 500
_CANDIDATES_A_TURN = 150


@router.post("/predict", response_model=Prediction, openapi_extra=ONE_IMAGE)
async def predict(exchange: CurrentExchange, service: CurrentService) -> Response:
    """Read the one digit in a photo, scan or drawing."""
    show_frame = exchange.flag("frame")
    image = await _upload(exchange, service)
    batcher = service.rollout.current()
    frame = await service.decode(exchange, image, batcher.classifier.preprocessing.prepare)
    prediction = await batcher.predict(frame)
    service.metrics.count_answers(1, prediction["uncertain"])
    if show_frame:
        prediction["frame"] = png_data_url(frame.pixels)
    return JsonResponse(orjson.dumps(prediction))


@router.post("/predict/batch", response_model=Predictions, openapi_extra=request_body(FILES | RAW))
async def predict_batch(exchange: CurrentExchange, service: CurrentService) -> Response:
    """Read many image files, or a raw `.npy` of framed uint8 images, `[N,28,28]` or `[N,784]`."""
    body = await exchange.body()
    batcher = service.rollout.current()
    if body.startswith(NPY_MAGIC):
        pixels = framed_images(body, batcher.classifier.preprocessing.shape, service.settings)
        answers = await _answer_framed(exchange, service, batcher, pixels)
    else:
        answers = await _answer_files(exchange, service, batcher, body)
    return JsonResponse(b'{"predictions":%b}' % answers)


@router.post("/read", response_model=Reading, openapi_extra=ONE_IMAGE)
async def read(exchange: CurrentExchange, service: CurrentService) -> Response:
    """Read a handwritten line of digits, with each one's box in the image."""
    show_frames = exchange.flag("frame")
    image = await _upload(exchange, service)
    batcher = service.rollout.current()
    require_digit_model(batcher.classifier)
    proposal = await service.decode(exchange, image, propose, slow=True)
    probabilities = await service.probabilities(exchange, batcher, proposal.pixels)
    choose = partial(resolve, proposal, probabilities, batcher.classifier, frames=show_frames)
    is_short = len(probabilities) <= _CANDIDATES_A_TURN
    reading = choose() if is_short else await service.bulk.run(exchange, choose)
    service.metrics.count_answers(1, reading["uncertain"])
    return JsonResponse(orjson.dumps(reading))


async def _upload(exchange: Exchange, service: Service) -> EncodedImage:
    body = await exchange.body()
    opener = partial(open_upload, exchange.content_type, service.settings)
    return await service.unpack(exchange, body, opener)


async def _answer_framed(
    exchange: Exchange, service: Service, batcher: Batcher, pixels: Pixels
) -> bytes:
    probabilities = await service.probabilities(exchange, batcher, pixels)
    pieces = []
    for start in range(0, len(probabilities), _ANSWERS_A_TURN):
        if start:
            await exchange.give_way()
        rows = probabilities[start : start + _ANSWERS_A_TURN]
        answers = batcher.classifier.answers(rows, [False] * len(rows))
        _count(service, answers)
        pieces.append(orjson.dumps(answers)[1:-1])  # without the list's brackets
    return b"[%b]" % b",".join(pieces)


async def _answer_files(
    exchange: Exchange, service: Service, batcher: Batcher, body: bytes
) -> bytes:
    parse = partial(form_files, exchange.content_type, service.settings)
    files = await service.unpack(exchange, body, parse)
    results = await service.prepare(exchange, batcher, [file.content for file in files])
    frames = [result for result in results if isinstance(result, Frame)]
    pixels = batcher.classifier.rows([frame.pixels for frame in frames])
    probabilities = await service.probabilities(exchange, batcher, pixels)
    answers = batcher.classifier.answers(probabilities, [frame.doubtful for frame in frames])
    _count(service, answers)
    in_order = iter(answers)
    return orjson.dumps(
        [next(in_order) if isinstance(item, Frame) else {"error": item.body()} for item in results]
    )


def _count(service: Service, answers: list[Prediction]) -> None:
    service.metrics.count_answers(len(answers), sum([answer["uncertain"] for answer in answers]))
