"""`digits models`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from app.cli import exchange
from app.cli.options import JsonOption, StoreOption
from app.cli.output import console, plain_table, print_json, remarks
from app.settings import load_settings
from app.store.listing import describe_version, list_versions
from app.store.manifest import Manifest
from app.store.versions import Store

cli = typer.Typer()
models = typer.Typer(no_args_is_help=True, help="List, switch, import and export model versions.")
models.add_typer(exchange.cli)
cli.add_typer(models, name="models")

VersionArgument = Annotated[str, typer.Argument(help="A name from `digits models list`.")]


@models.command("list")
def list_models(store: StoreOption = None, json: JsonOption = False) -> None:
    """List the store's versions. A star marks the active one."""
    versions = _open(store)
    listing = list_versions(versions, active=versions.active())
    if json:
        return print_json(listing.model_dump(mode="json"))
    table = plain_table("", "Version", "Layers", "Created", "Scores")
    for model in listing.models:
        star = "*" if model.active else ""
        scores = "\n".join(f"{name} {score:g}" for name, score in model.scores.items())
        table.add_row(star, model.version, _layers(model), f"{model.created:%Y-%m-%d}", scores)
    console.print(table)
    for damaged in listing.damaged:
        remarks.print(damaged.detail)
    return None


@models.command()
def show(version: VersionArgument, store: StoreOption = None, json: JsonOption = False) -> None:
    """Verify a version, and show what it is and how it was made."""
    versions = _open(store)
    versions.load(version)
    model = describe_version(versions, version, active=versions.active())
    fields = model.model_dump(mode="json")
    if json:
        return print_json(fields)
    del fields["checksums"]
    table = plain_table()
    for name, value in _flattened({"version": version} | fields):
        table.add_row(name, value)
    return console.print(table)


@models.command()
def activate(version: VersionArgument, store: StoreOption = None) -> None:
    """Verify a version and make it the active one. Running servers follow."""
    _open(store).activate(version)
    console.print(f"{version} is active.")


@models.command()
def rollback(store: StoreOption = None) -> None:
    """Go back to the version that was active before this one."""
    console.print(f"{_open(store).rollback()} is active.")


@models.command()
def remove(version: VersionArgument, store: StoreOption = None) -> None:
    """Delete a version that is not active."""
    _open(store).remove(version)
    console.print(f"Removed {version}.")


def _open(folder: StoreOption) -> Store:
    return Store(load_settings(store=folder).store)


def _layers(manifest: Manifest) -> str:
    return "-".join(map(str, manifest.layer_sizes))


def _flattened(fields: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield (
                prefix + name,
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )
