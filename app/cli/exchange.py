"""`digits models import` and `export`: models to and from other programs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import StoreOption
from app.cli.output import console, remarks
from app.errors import BadValueError
from app.settings import load_settings
from app.store.course import as_course_network, course_file
from app.store.onnx_format import onnx_file
from app.store.versions import Store

cli = typer.Typer()

_FORMATS_BY_SUFFIX = {".onnx": "onnx", ".npy": "course"}
# The lab's MLU code copies the first layer for each of 10,000 images, and must stay under 2^31.
_LAB_MAX_HIDDEN = 2**31 // (10_000 * 784)


def _fraction(text: str) -> float:
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / float(denominator if slash else 1)
    except (ValueError, ZeroDivisionError) as error:
        raise typer.BadParameter(f"{text!r} is not a number, such as 0.5 or 1/255.") from error


@cli.command("import")
def import_weights(
    file: Annotated[Path, typer.Argument(help="The course's weight.npy.")],
    name: Annotated[str, typer.Option(metavar="VERSION", help="The new version's name.")],
    leaky_slope: Annotated[
        float | None,
        typer.Option(metavar="X", help="0 is plain ReLU.", show_default="worked out"),
    ] = None,
    input_scale: Annotated[
        float | None,
        typer.Option(
            parser=_fraction,
            metavar="X",
            help="What training multiplied 0..255 pixels by, such as 1 or 1/255.",
            show_default="worked out",
        ),
    ] = None,
    input_offset: Annotated[
        float | None, typer.Option(metavar="X", help="What training then added to them.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Labelled digits to work those out on.",
            show_default="half of the MNIST test set",
        ),
    ] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Serve it at once.")] = False,
    store: StoreOption = None,
) -> None:
    """Store a weight file from the course as a new version."""
    from app.inference.importing import import_course_weights  # other commands need no datasets

    versions = Store(load_settings(store=store).store)
    versions.check_new_name(name)
    model, account, warnings = import_course_weights(
        file,
        name,
        input_scale=input_scale,
        input_offset=input_offset,
        leaky_slope=leaky_slope,
        data=data,
    )
    versions.add(model)
    console.print(
        f"Imported {name}: {'-'.join(map(str, model.network.sizes))}.", *account, sep="\n"
    )
    for warning in warnings:
        remarks.print(f"Warning: {warning}")
    if activate:
        versions.activate(name)
    console.print("It is active." if activate else f"To serve it: digits models activate {name}")


@cli.command()
def export(
    version: str,
    file: Path,
    file_format: Annotated[
        Literal["onnx", "course"] | None,
        typer.Option("--format", show_default="by the suffix, .onnx or .npy"),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that exists.")] = False,
    store: StoreOption = None,
) -> None:
    """Write a version for ONNX runtimes, or for the course's own programs."""
    model = Store(load_settings(store=store).store).load(version)
    match file_format or _FORMATS_BY_SUFFIX.get(file.suffix.lower()):
        case "onnx":
            content = onnx_file(model)
            usage = "It takes `pixels`, raw 0..255 as float32, and gives `probabilities`."
        case "course":
            network = as_course_network(model)
            content = course_file(network)
            _, first, second, _ = network.sizes
            usage = f"Run it on raw pixels with plain ReLU, hidden1={first} and hidden2={second}."
            if first > _LAB_MAX_HIDDEN:
                usage += (
                    f"\nRun it on the CPU: with hidden1 over {_LAB_MAX_HIDDEN}, the lab's MLU code "
                    "silently scores at chance on a batch of 10,000."
                )
        case _:
            raise BadValueError("Give --format onnx or --format course.")
    # The usual name, weight.npy, is likely to be somebody's only copy of their own weights.
    if not force and file.is_file() and file.read_bytes() not in (b"", content):
        raise BadValueError(f"{file} exists. Choose another name, or replace it with --force.")
    file.write_bytes(content)
    console.print(f"Wrote {file}. {usage}")
