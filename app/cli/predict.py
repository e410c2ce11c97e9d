"""`digits predict`: the digit in each image, with no server."""

from collections.abc import Sequence

import typer

from app.cli.answers import Answer, CsvOption, FramesOption, ImagesArgument, Job, answer_files
from app.cli.options import EngineOption, JsonOption, ModelOption, StoreOption
from app.imaging.preprocessing import Frame
from app.inference.classifier import open_classifier
from app.settings import load_settings

cli = typer.Typer()


@cli.command()
def predict(
    images: ImagesArgument,
    store: StoreOption = None,
    model: ModelOption = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
    sheet: CsvOption = None,
    frames: FramesOption = None,
) -> None:
    """Say which digit each image shows."""
    settings = load_settings(store=store, model=model, engine=engine)
    with open_classifier(settings) as classifier:

        def answer(batch: Sequence[Frame]) -> list[Answer]:
            return list(map(Answer, classifier.predict(batch), (frame.pixels for frame in batch)))

        job = Job(classifier.preprocessing.prepare, answer, headline="label", plural="predictions")
        answer_files(
            job, images, max_pixels=settings.max_pixels, as_json=as_json, sheet=sheet, frames=frames
        )
