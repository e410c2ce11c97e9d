"""`digits evaluate`: how well a model reads a labelled set."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import EngineOption, JsonOption, ModelOption, StoreOption
from app.cli.output import console, plain_table, print_json, remarks
from app.datasets.files import printable
from app.datasets.mnist import load_test_set
from app.datasets.reader import read_dataset
from app.inference import evaluation
from app.inference.classifier import open_classifier
from app.settings import load_settings

cli = typer.Typer()

_SHOWN = 5  # mistakes, and refusals


@cli.command()
def evaluate(
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A labelled set.", show_default="MNIST's test set"),
    ] = None,
    store: StoreOption = None,
    model: ModelOption = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
    confusion_matrix: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a picture of the confusion matrix.")
    ] = None,
    mistakes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a sheet of the worst mistakes.")
    ] = None,
) -> None:
    """Score a model on MNIST's test set, or on the test part of your own."""
    if confusion_matrix or mistakes:
        from app.training import plots  # matplotlib takes longer to import than MNIST to score

        for picture in filter(None, (confusion_matrix, mistakes)):
            plots.check_format(picture)
    settings = load_settings(store=store, model=model, engine=engine)
    with open_classifier(settings) as classifier:
        if data is None:
            dataset = load_test_set()
        else:
            with remarks.status("Reading the set"):
                dataset = read_dataset(
                    data,
                    part="test",
                    preprocessing=classifier.preprocessing,
                    classes=classifier.model.manifest.classes,
                    max_pixels=settings.max_pixels,
                )
        report = evaluation.evaluate(classifier, dataset)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        _show(report)
    if confusion_matrix:
        plots.save_confusion_matrix(report, confusion_matrix)
    if mistakes:
        plots.save_mistakes(report, mistakes)


def _show(report: evaluation.Report) -> None:
    console.print(
        f"{report.model} on {report.engine}: {report.accuracy:.2%} correct "
        f"({report.correct:,} of {report.total:,}), loss {report.loss:.4f}, "
        f"in {report.seconds:.2f} s\n"
    )
    table = plain_table("Class", "Images", "Correct", "Recall", "Precision", "Most often taken for")
    for column in table.columns[1:5]:
        column.justify = "right"
    for score, row in zip(report.per_class, report.confusion_matrix, strict=True):
        others = {
            name: n for name, n in zip(report.classes, row, strict=True) if name != score.label
        }
        rival = max(others, key=others.__getitem__)
        table.add_row(
            printable(score.label),
            f"{score.total:,}",
            f"{score.correct:,}",
            *(
                "-" if share is None else f"{share:.2%}"
                for share in (score.recall, score.precision)
            ),
            f"{printable(rival)} ({others[rival]:,})" if others[rival] else "",
        )
    console.print(table)
    if report.mistakes:
        console.print("\nMost confident mistakes:")
    for mistake in report.mistakes[:_SHOWN]:
        verdict = f"{mistake.label} read as {mistake.predicted}, {mistake.confidence:.1%}"
        console.print(printable(f"  {mistake.name or f'index {mistake.index}'}: {verdict}"))
    if report.refused:
        console.print(f"\nNot framed, and counted as wrong: {report.refused:,}")
    for refusal in report.refusals[:_SHOWN]:
        console.print(f"  {refusal.name or f'index {refusal.index}'}: {refusal.detail}")
