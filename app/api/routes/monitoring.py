"""Probes and metrics."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from app.api.gate import CurrentService
from app.api.schemas import Responses, errors

router = APIRouter(tags=["Monitoring"])

_TEXT: Responses = {200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ready"] = "ready"
    model: str
    engine: str


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz", responses=errors(503))
async def readiness(service: CurrentService) -> Readiness:
    """A verified model is loaded. If none is, the error says why."""
    classifier = service.rollout.current().classifier
    return Readiness(model=classifier.model.version, engine=classifier.engine.name)


@router.get("/metrics", response_class=Response, responses=_TEXT | errors(401))
async def metrics(service: CurrentService) -> Response:
    """Prometheus metrics, summed over all workers."""
    service.publish_gauges()
    return Response(service.metrics.render(), media_type="text/plain; version=0.0.4")
