"""Plain FastAPI. The work is done on the event loop, as a thread only costs time on one core."""

import uvicorn
from fastapi import FastAPI, Request, Response, UploadFile

from benchmarks.peers.answers import Answers
from benchmarks.peers.launch import HOST, read_launch


def main() -> None:
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
    answers = Answers()

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        return Response(answers.respond([await request.body()])[0], media_type="application/json")

    @app.post("/upload")
    async def upload(file: UploadFile) -> Response:
        return Response(answers.respond([await file.read()])[0], media_type="application/json")

    port = read_launch().port
    uvicorn.run(app, host=HOST, port=port, loop="uvloop", http="httptools", access_log=False)


if __name__ == "__main__":
    main()
