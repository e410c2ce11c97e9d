"""`digits serve`."""

from typing import Annotated

import typer

from app.api.server import run_server
from app.cli.options import EngineOption, ModelOption, StoreOption
from app.settings import load_settings

cli = typer.Typer()


@cli.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any.", show_default="8000")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Processes; 0 is one for each core.", show_default="1")
    ] = None,
    root_path: Annotated[
        str | None, typer.Option(help="The path prefix under which a proxy publishes the service.")
    ] = None,
    engine: EngineOption = None,
    model: ModelOption = None,
    store: StoreOption = None,
) -> None:
    """Serve the API and the page. Limits and secrets come from DIGITS_* variables."""
    settings = load_settings(
        host=host,
        port=port,
        workers=workers,
        root_path=root_path,
        engine=engine,
        model=model,
        store=store,
    )
    run_server(settings)
