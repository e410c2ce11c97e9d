"""The shapes of bodies, and how the OpenAPI document describes the ones that we parse ourselves."""

import json
from typing import Any

from pydantic import BaseModel, Field

from app.inference.classifier import Prediction


class Error(BaseModel):
    detail: str = Field(description="What was wrong, and what to do.")
    code: str = Field(description="A stable name for programs to match on.")


class FailedFile(BaseModel):
    error: Error


class Predictions(BaseModel):
    predictions: list[Prediction | FailedFile] = Field(description="In the order sent.")


class EncodedUpload(BaseModel):
    image: str = Field(description="An image file in base64, or a data URL.")


Responses = dict[int | str, dict[str, Any]]

_MEANINGS = {
    400: "The request is malformed.",
    401: "The API key or admin token is missing or wrong.",
    403: "No admin token is set.",
    404: "There is no such model.",
    408: "The upload stalled.",
    413: "The request is past a limit.",
    415: "The upload is not in a format that can be read.",
    422: "There is no digit in the image, or a value cannot be used.",
    503: "Overloaded or not ready. Try again after `Retry-After` seconds.",
}
UPLOAD_STATUSES = (400, 401, 408, 413, 415, 422, 503)

BINARY = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}


def errors(*statuses: int, shape: type[BaseModel] = Error) -> Responses:
    return {status: {"model": shape, "description": _MEANINGS[status]} for status in statuses}


def request_body(schemas: dict[str, Any]) -> dict[str, Any]:
    """For `openapi_extra`, from a schema for each media type. /docs offers the first one."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


def inline_schema(model: type[BaseModel]) -> dict[str, Any]:
    """A model's schema with its parts written in place, as `request_body` has no home for them."""
    schema = model.model_json_schema()
    parts = schema.pop("$defs")
    text = json.dumps(schema)
    for name, part in parts.items():
        text = text.replace(json.dumps({"$ref": f"#/$defs/{name}"}), json.dumps(part))
    return dict(json.loads(text))


def _form(field: str, schema: dict[str, Any]) -> dict[str, Any]:
    form = {"type": "object", "properties": {field: schema}, "required": [field]}
    return {"multipart/form-data": form}


RAW = {"application/octet-stream": BINARY}
FILES = _form("files", {"type": "array", "items": BINARY, "minItems": 1})
ONE_IMAGE = {
    **request_body(
        {**_form("file", BINARY), **RAW, "application/json": EncodedUpload.model_json_schema()}
    ),
    "parameters": [
        {
            "name": "frame",
            "in": "query",
            "description": "Also give the picture that the network saw.",
            "schema": {"type": "boolean", "default": False},
        }
    ],
}
