"""`digits read`: the number in each image, with no server."""

from collections.abc import Sequence

import typer

from app.cli.answers import Answer, CsvOption, FramesOption, ImagesArgument, Job, answer_files
from app.cli.options import EngineOption, JsonOption, ModelOption, StoreOption
from app.errors import DigitsError
from app.inference.classifier import open_classifier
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
    from app.inference.reading import Proposal, propose, resolve

    settings = load_settings(store=store, model=model, engine=engine)
    with open_classifier(settings) as classifier:

        def answer(proposal: Proposal) -> Answer | DigitsError:
            probabilities = classifier.engine.probabilities(proposal.pixels)
            try:
                return Answer(resolve(proposal, probabilities, classifier), None)
            except DigitsError as error:
                return error

        def answer_all(proposals: Sequence[Proposal]) -> list[Answer | DigitsError]:
            return list(map(answer, proposals))

        job = Job(propose, answer_all, headline="text", plural="readings")
        answer_files(
            job, images, max_pixels=settings.max_pixels, as_json=as_json, sheet=sheet, frames=frames
        )
