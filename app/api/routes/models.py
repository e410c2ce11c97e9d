"""The store's versions, and which one is served."""

import asyncio

from fastapi import APIRouter
from pydantic import BaseModel, ValidationError

from app.api.gate import CurrentExchange, CurrentService
from app.api.schemas import errors, request_body
from app.errors import MalformedRequestError
from app.store.listing import Listing, list_versions

router = APIRouter(tags=["Models"])


class Activation(BaseModel):
    version: str


@router.get("/models", responses=errors(401, 503))
async def list_models(service: CurrentService) -> Listing:
    """Every stored version, with the scores that it was stored with."""
    classifier = service.rollout.current().classifier
    active, engine = classifier.model.version, classifier.engine.name
    store = service.rollout.store
    return await asyncio.to_thread(list_versions, store, active=active, engine=engine)


@router.put(
    "/models/active",
    responses=errors(400, 401, 403, 404, 408, 413, 422, 503),
    openapi_extra=request_body({"application/json": Activation.model_json_schema()}),
)
async def activate_model(exchange: CurrentExchange, service: CurrentService) -> Listing:
    """Verify a version, then switch every worker to it. This takes the admin token."""
    service.access.require_admin(exchange.headers)
    try:
        activation = Activation.model_validate_json(await exchange.body())
    except ValidationError:
        raise MalformedRequestError('Send {"version": "<a name from GET /models>"}.') from None
    await service.rollout.activate(activation.version)
    return await list_models(service)
