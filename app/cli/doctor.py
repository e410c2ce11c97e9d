"""`digits doctor`: what this machine can run."""

from typing import Annotated

import typer

from app.cli.options import JsonOption, ModelOption, StoreOption
from app.cli.output import console, plain_table, print_json
from app.errors import EngineError
from app.inference.diagnosis import BATCH_SIZES, FULL_MARKS_RATIO, Diagnosis, diagnose
from app.settings import EngineName, load_settings
from app.store.versions import Store

cli = typer.Typer()


@cli.command()
def doctor(
    engine: Annotated[
        EngineName, typer.Option(help="Examine only this one, and fail if it cannot run.")
    ] = "auto",
    model: ModelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which engines run here, whether they agree with NumPy, and how fast they are."""
    settings = load_settings(store=store, model=model)
    diagnosis = diagnose(Store(settings.store).load(settings.model), engine)
    if as_json:
        print_json(diagnosis.model_dump())
    else:
        _print_diagnosis(diagnosis)
    if not any(finding.available for finding in diagnosis.engines):
        first = diagnosis.engines[0]
        raise EngineError(f"The {first.name} engine cannot run here. {first.reason}")


def _print_diagnosis(diagnosis: Diagnosis) -> None:
    batches = [f"Batch {size:,}" for size in BATCH_SIZES]
    table = plain_table("Engine", "Same answer", "Difference", *batches, "Course")
    for finding in diagnosis.engines:
        if finding.available:
            console.print(f"{finding.name}: runs, with {finding.method}.")
            table.add_row(
                finding.name,
                f"{finding.same_answers:,}",
                f"{finding.max_difference:.1e}",
                *(f"{seconds * 1000:,.3f} ms" for seconds in finding.seconds.values()),
                f"{finding.course_ratio:,.1f}x",
            )
        else:
            console.print(f"{finding.name}: unavailable. {finding.reason}")
    if table.row_count:
        console.print(f"\n{diagnosis.model} on {diagnosis.images:,} images, against float64 NumPy:")
        console.print(table)
        console.print(
            "\nBatches are timed from host to host. The course's ratio sets one forward pass,\n"
            f"without its copies, against float64 NumPy's {diagnosis.float64_seconds * 1000:,.0f} "
            f"ms; full marks are at {FULL_MARKS_RATIO}x."
        )
    if diagnosis.auto:
        console.print(f"--engine auto chooses {diagnosis.auto}.")
