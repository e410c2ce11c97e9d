"""Flags that several commands share. None leaves the choice to DIGITS_* or the default."""

from pathlib import Path
from typing import Annotated

import typer

from app.settings import EngineName

StoreOption = Annotated[
    Path | None,
    typer.Option("--store", metavar="DIR", help="The model store.", show_default="./model_store"),
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="VERSION", help="The model.", show_default="the active one"),
]
EngineOption = Annotated[
    EngineName | None, typer.Option("--engine", help="What runs the network.", show_default="auto")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
