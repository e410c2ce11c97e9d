"""The same application on Ray Serve: `serve run deploy/ray-serve.yaml`."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from ray import serve

from app.api.application import create_app
from app.errors import BadValueError
from app.inference.classifier import load_classifier
from app.settings import Settings, load_settings


def build(args: Mapping[str, Any]) -> serve.Application:
    """`args` are settings, and win over each replica's DIGITS_* variables as flags do."""
    if unknown := sorted(set(args) - set(Settings.model_fields)):
        raise BadValueError(f"There is no setting {unknown[0]!r}. Correct the application's args.")

    # Ray calls this in each replica. It must be a plain function: a built app cannot be pickled.
    def create_replica_app() -> FastAPI:
        settings = load_settings(**args)
        # Ray never asks /readyz, so a replica without a model must fail here or be sent requests.
        return create_app(settings, load_classifier(settings))

    deployment = serve.deployment(
        name="Digits",
        # Ray's default of 5 would cap every batch at five requests.
        max_ongoing_requests=load_settings(**args).max_requests,
    )
    application: serve.Application = deployment(serve.ingress(create_replica_app)()).bind()
    return application
