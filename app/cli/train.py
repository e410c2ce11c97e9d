"""`digits train`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from app.cli.options import JsonOption, StoreOption
from app.cli.output import console, print_json, remarks
from app.errors import BadValueError
from app.settings import load_settings
from app.store.model import Model
from app.store.versions import Store
from app.training import runs
from app.training.calibration import MIN_IMAGES
from app.training.overfitting import OVERFIT_IMAGES, overfit
from app.training.recipe import Recipe, load_recipe, parse_setting, parse_value, recipe_names
from app.training.trainer import Epoch, Trainer

cli = typer.Typer()

_CIFAR_RECIPES = ("cifar10", "cs231n")

RecipeOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_FILE",
        help=f"A TOML file, or one of: {', '.join(recipe_names())}.",
        show_default="quick; adapt with --from",
    ),
]
DataOption = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="A labelled set.", show_default="MNIST, downloaded once"),
]
EpochsOption = Annotated[int | None, typer.Option(help="Passes over the set.")]
HiddenOption = Annotated[str | None, typer.Option(metavar="512,128", help="Hidden layers' sizes.")]
SeedOption = Annotated[int | None, typer.Option(help="The same seed gives the same weights.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change any key of the recipe. Repeatable."),
]
FromOption = Annotated[
    str | None, typer.Option("--from", metavar="VERSION", help="Start from a stored model.")
]


@cli.command()
def train(
    name: Annotated[str | None, typer.Option(metavar="VERSION", help="The new version.")] = None,
    recipe: RecipeOption = None,
    data: DataOption = None,
    epochs: EpochsOption = None,
    hidden: HiddenOption = None,
    seed: SeedOption = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in a step.")] = None,
    optimizer: Annotated[
        str | None, typer.Option(help="sgd, momentum, rmsprop, adam or adamw.")
    ] = None,
    settings: SetOption = None,
    start_from: FromOption = None,
    activate: Annotated[bool, typer.Option("--activate", help="Serve it once stored.")] = False,
    only_overfit: Annotated[
        bool,
        typer.Option(
            "--overfit", help=f"Only check that the network can memorise {OVERFIT_IMAGES} images."
        ),
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model and store it as a new version. Repeat an interrupted command to resume it."""
    require_data(recipe, data)
    versions = Store(load_settings(store=store).store)
    start = load_start(versions, start_from)
    chosen = choose_recipe(
        recipe,
        start,
        settings,
        hidden,
        epochs=epochs,
        seed=seed,
        learning_rate=learning_rate,
        batch_size=batch_size,
        optimizer=optimizer,
    )
    if only_overfit:
        steps = overfit(runs.load_data(data, start), chosen, start)
        if as_json:
            print_json({"steps": steps})
        else:
            console.print(f"Passed: the network memorised its images in {steps} steps.")
        return
    if name is None:
        raise BadValueError("Name the new version, as in: digits train --name mine")

    with _Display() as display:
        try:
            run = runs.train(name, chosen, data=data, store=versions, start=start, observer=display)
        except KeyboardInterrupt:
            remarks.print("Interrupted. Run the same command to resume after the last whole epoch.")
            raise typer.Exit(130) from None
    if activate:
        versions.activate(name)
    if as_json:
        manifest = versions.manifest(name).model_dump(mode="json")
        print_json({"version": name, "active": activate, "shipped": False, **manifest})
        return
    console.print(
        f"Stored {name} from epoch {run.kept.number}: "
        f"{run.kept.validation_accuracy:.2%} right on validation images."
    )
    console.print(f"Curves: {versions.path(name) / runs.CURVES_FILE}")
    console.print(
        "It is now active." if activate else f"To serve it: digits models activate {name}"
    )


def require_data(recipe: str | None, data: Path | None) -> None:
    """Or a recipe for CIFAR-10 would quietly train on MNIST."""
    if recipe in _CIFAR_RECIPES and data is None:
        raise BadValueError(
            f"The recipe {recipe} is for CIFAR-10, which is not downloaded. Give it with --data."
        )


def load_start(store: Store, version: str | None) -> Model | None:
    if version is None:
        return None
    # The shipped model needs no store, and training is about to create this one.
    return (store if store.folder.is_dir() else Store()).load(version)


def choose_recipe(
    source: str | None,
    start: Model | None,
    settings: list[str] | None,
    hidden: str | None,
    **flags: object,
) -> Recipe:
    """Flags win over --set, and --set over the recipe's file."""
    if source == "adapt" and start is None:
        raise BadValueError("The recipe adapt goes on from a stored model. Name one with --from.")
    changes = dict(map(parse_setting, settings or ()))
    changes |= {key: value for key, value in flags.items() if value is not None}
    if hidden is not None:
        changes["hidden"] = parse_value("hidden", hidden)
    if start:
        runs.refuse_reshaping(changes, start)
    return (load_recipe(source) if source else runs.default_recipe(start)).changed(changes)


class _Display(runs.Observer):
    """A line for each epoch, and on a terminal a bar below them."""

    def __init__(self) -> None:
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=remarks,
            transient=True,
            refresh_per_second=4,
            disable=not remarks.is_terminal,
        )

    def __enter__(self) -> "_Display":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def started(self, trainer: Trainer) -> None:
        examples, done, self._epochs = trainer.examples, len(trainer.history), trainer.recipe.epochs
        dataset, held_out = examples.dataset, len(examples.validation_rows)
        sizes = (dataset.pixels.shape[1], *trainer.recipe.hidden, len(dataset.classes))
        remarks.print(
            f"Training {'-'.join(map(str, sizes))} on {len(examples.training_rows):,} images, "
            f"validating on {held_out:,}."
        )
        if refusals := dataset.refusals:
            remarks.print(
                f"Left out {len(refusals):,} images that could not be framed as one digit, "
                f"such as {refusals[0].name or refusals[0].position!r}."
            )
        if held_out < MIN_IMAGES:
            remarks.print(
                f"Confidence will not be calibrated: that takes {MIN_IMAGES} validation images."
            )
        if done:
            remarks.print(f"Resuming after epoch {done}.")
        batches = examples.batches_per_epoch
        self._task = self._bar.add_task("", total=self._epochs * batches, completed=done * batches)
        self._bar.start()

    def batch_done(self) -> None:
        self._bar.advance(self._task)

    def epoch_done(self, epoch: Epoch) -> None:
        remarks.print(
            f"epoch {epoch.number:>{len(str(self._epochs))}}/{self._epochs}  "
            f"loss {epoch.loss:.4f}  accuracy {epoch.accuracy:.2%}  "
            f"validation {epoch.validation_loss:.4f} {epoch.validation_accuracy:.2%}  "
            f"{epoch.seconds:.1f} s"
        )
