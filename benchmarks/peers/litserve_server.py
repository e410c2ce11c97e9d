"""LitServe, given the raw body, which is quicker than its usual form or JSON."""

from typing import Annotated

import litserve
from fastapi import Depends, Request, Response

from benchmarks.peers.answers import Answers, calm_collector
from benchmarks.peers.launch import HOST, read_launch


async def raw_body(request: Request) -> bytes:
    return await request.body()


class Digits(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self._answers = Answers()

    def decode_request(self, request: Annotated[bytes, Depends(raw_body)]) -> bytes:
        return request

    def predict(self, x: bytes | list[bytes]) -> bytes | list[bytes]:
        if isinstance(x, list):
            return self._answers.respond(x)
        return self._answers.respond([x])[0]

    def encode_response(self, output: bytes) -> Response:
        return Response(output, media_type="application/json")


def main() -> None:
    port, _, _, tuning = read_launch()
    api = Digits(max_batch_size=tuning.batch, batch_timeout=tuning.wait_ms / 1000)
    server = litserve.LitServer(
        api, accelerator="cpu", workers_per_device=tuning.workers, fast_queue=True
    )
    calm_collector()
    server.run(HOST, port, num_api_servers=1, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    main()
