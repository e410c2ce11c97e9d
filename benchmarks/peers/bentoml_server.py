"""BentoML, given the raw body and working on its event loop.

It does not batch: nearly all of its time goes to handling each request, which a batch cannot share.
"""

import bentoml
from starlette.responses import Response

from benchmarks.peers.answers import Answers


@bentoml.service(workers=1, logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Digits:
    def __init__(self) -> None:
        self._answers = Answers()

    @bentoml.api
    async def predict(self, body: bytes, /) -> bytes:
        return Response(self._answers.respond([body])[0], media_type="application/json")
