"""Mosec: HTTP and batching in Rust. One stage, as each further stage is another trip by socket."""

from mosec import Server, Worker

from benchmarks.peers.answers import Answers
from benchmarks.peers.launch import read_launch


class Digits(Worker):
    def __init__(self) -> None:
        self._answers = Answers()

    def deserialize(self, data: bytes) -> bytes:
        return data

    def forward(self, data: bytes | list[bytes]) -> bytes | list[bytes]:
        if isinstance(data, list):
            return self._answers.respond(data)
        return self._answers.respond([data])[0]

    def serialize(self, data: bytes) -> bytes:
        return data


def main() -> None:
    tuning = read_launch().tuning
    server = Server()
    server.append_worker(
        Digits,
        num=tuning.workers,
        max_batch_size=tuning.batch,
        max_wait_time=tuning.wait_ms,
        route="/predict",
    )
    server.run()


if __name__ == "__main__":
    main()
