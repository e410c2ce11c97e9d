"""Scoring the served model."""

from fastapi import APIRouter

from app.api.gate import CurrentExchange, CurrentService
from app.api.payloads import form_files
from app.api.schemas import FILES, UPLOAD_STATUSES, errors, request_body
from app.datasets import mnist
from app.datasets.reader import UploadedFile, read_dataset
from app.inference.evaluation import Report, evaluate

router = APIRouter(tags=["Evaluation"])


@router.get("/evaluate", responses=errors(401, 422, 503))
async def evaluate_on_mnist(exchange: CurrentExchange, service: CurrentService) -> Report:
    """Run MNIST's 10,000 test images through the engine."""
    batcher = service.rollout.current()
    return await service.bulk.run(
        exchange, lambda: evaluate(batcher.classifier, mnist.load_test_set())
    )


@router.post("/evaluate", responses=errors(*UPLOAD_STATUSES), openapi_extra=request_body(FILES))
async def evaluate_on_upload(exchange: CurrentExchange, service: CurrentService) -> Report:
    """Score the model on your labelled set: IDX, a zip of class folders, `.npz`, CSV or CIFAR."""
    body = await exchange.body()
    batcher, settings = service.rollout.current(), service.settings

    def score() -> Report:
        files = form_files(exchange.content_type, settings, body)
        dataset = read_dataset(
            [UploadedFile(file.filename, file.content) for file in files],
            part="test",
            preprocessing=batcher.classifier.preprocessing,
            classes=batcher.classifier.model.manifest.classes,
            max_bytes=settings.max_dataset_bytes,
            max_pixels=settings.max_pixels,
            before_image=exchange.require_client,
        )
        return evaluate(batcher.classifier, dataset)

    # Nothing says beforehand how much a set inflates to, so only one is read at a time.
    return await service.bulk.run(exchange, score, memory=settings.max_decoding_bytes)
