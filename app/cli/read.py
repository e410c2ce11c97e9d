"""`digits read`: the number in each image, with no server."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np
import typer

from app.arrays import Pixels
from app.cli.answers import Answer, CsvOption, FramesOption, ImagesArgument, Job, answer_files
from app.cli.options import EngineOption, JsonOption, ModelOption, StoreOption
from app.errors import DigitsError
from app.inference.classifier import open_classifier
from app.inference.reading import Proposal, Reading, propose, require_digit_model, resolve
from app.settings import load_settings

cli = typer.Typer()


@cli.command()
def read(
    images: ImagesArgument,
    store: StoreOption = None,
    model: ModelOption = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
    sheet: CsvOption = None,
    frames: FramesOption = None,
) -> None:
    """Read the line of handwritten digits in each image."""
    settings = load_settings(store=store, model=model, engine=engine)
    with open_classifier(settings) as classifier:
        require_digit_model(classifier)

        def answer(proposal: Proposal) -> Answer | DigitsError:
            probabilities = classifier.engine.probabilities(proposal.pixels)
            try:
                reading = resolve(proposal, probabilities, classifier, frames=bool(frames))
            except DigitsError as error:
                return error
            return Answer(reading, _take_frames(reading) if frames else None)

        def answer_all(proposals: Sequence[Proposal]) -> list[Answer | DigitsError]:
            return list(map(answer, proposals))

        job = Job(propose, answer_all, headline="text", plural="readings")
        answer_files(
            job, images, max_pixels=settings.max_pixels, as_json=as_json, sheet=sheet, frames=frames
        )


def _take_frames(reading: Reading) -> Pixels:
    """Remove the digits' frames from a reading, and set them side by side."""
    files = [base64.b64decode(digit.pop("frame").partition(",")[2]) for digit in reading["digits"]]
    frames = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_GRAYSCALE) for file in files]
    return np.hstack([np.asarray(frame, np.uint8) for frame in frames])
