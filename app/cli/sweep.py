"""`digits sweep`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import JsonOption, StoreOption
from app.cli.output import console, plain_table, print_json, remarks
from app.cli.train import (
    DataOption,
    EpochsOption,
    FromOption,
    HiddenOption,
    RecipeOption,
    SeedOption,
    SetOption,
    choose_recipe,
    load_start,
    require_data,
)
from app.errors import BadValueError, TrainingError
from app.settings import load_settings
from app.store.versions import Store
from app.training.recipe import parse_value
from app.training.runs import load_data
from app.training.sweeps import Sweep, Trial, ranked

cli = typer.Typer()

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[{]*[\]}])")


@cli.command()
def sweep(
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,C",
            help="Values to try for a key of the recipe, as in learning_rate=0.001,0.01 or "
            "hidden=256,512-128. Repeatable.",
            show_default="the recipe's learning_rate and weight_scale, each times 0.1, 1 and 10",
        ),
    ] = None,
    recipe: RecipeOption = None,
    data: DataOption = None,
    epochs: EpochsOption = None,
    hidden: HiddenOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    start_from: FromOption = None,
    curves: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to draw the best runs' curves.")
    ] = Path("sweep.png"),
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train every combination of some settings, and rank them on validation data."""
    from app.training import plots  # matplotlib would slow `digits --help` down

    plots.check_format(curves)
    require_data(recipe, data)
    start = load_start(Store(load_settings(store=store).store), start_from)
    base = choose_recipe(recipe, start, settings, hidden, epochs=epochs, seed=seed)
    usual = ["learning_rate"] if start else ["learning_rate", "weight_scale"]
    axes = _parse_grid(grid) if grid else {key: _around(getattr(base, key)) for key in usual}
    plan = Sweep(base, axes, start)

    trials: list[Trial] = []
    try:
        for trial in plan.run(load_data(data, start)):
            trials.append(trial)
            outcome = f"{trial.kept.validation_accuracy:.2%}" if trial.kept else trial.failure
            remarks.print(f"{len(trials)}/{len(plan)}  {_name(trial)}  {outcome}")
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    finally:  # whatever ends a sweep early, its finished runs are still worth having
        trials = ranked(trials)
        histories = {_name(trial): trial.history for trial in trials if trial.kept}
        if trials:
            (_print_json if as_json else _print_table)(trials)
        if histories:
            plots.save_comparison(histories, curves)
            remarks.print(f"Curves: {curves}")
    if not histories:
        raise TrainingError("Every run of the sweep diverged or stalled.")


def _parse_grid(axes: Sequence[str]) -> dict[str, list[object]]:
    grid: dict[str, list[object]] = {}
    for axis in axes:
        key, equals, values = (part.strip() for part in axis.partition("="))
        if not equals:
            raise BadValueError(f"Expected KEY=A,B,C, as in learning_rate=0.01,0.1, not {axis!r}.")
        texts = _COMMA_OUTSIDE_BRACKETS.split(values)
        grid.setdefault(key, []).extend(parse_value(key, text.strip()) for text in texts)
    return grid


def _around(value: float) -> list[object]:
    return [float(f"{value * factor:.6g}") for factor in (0.1, 1, 10)]


def _name(trial: Trial) -> str:
    return " ".join(f"{key}={value}" for key, value in trial.settings.items())


def _print_json(trials: Sequence[Trial]) -> None:
    runs = [
        {
            "settings": trial.settings,
            "validation_accuracy": trial.kept and trial.kept.validation_accuracy,
            "validation_loss": trial.kept and trial.kept.validation_loss,
            "epoch": trial.kept and trial.kept.number,
            "seconds": round(trial.seconds, 2),
            "failure": trial.failure,
        }
        for trial in trials
    ]
    print_json({"runs": runs})


def _print_table(trials: Sequence[Trial]) -> None:
    table = plain_table("Rank", *trials[0].settings, "Accuracy", "Loss", "Epoch", "Seconds")
    for rank, trial in enumerate(trials, start=1):
        values, seconds = map(str, trial.settings.values()), f"{trial.seconds:.1f}"
        if kept := trial.kept:
            figures = f"{kept.validation_accuracy:.2%}", f"{kept.validation_loss:.4f}"
            table.add_row(str(rank), *values, *figures, str(kept.number), seconds)
        else:
            table.add_row("", *values, "failed", "", "", seconds)
    console.print(table)
