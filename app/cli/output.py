"""Results go to standard output; progress and remarks to standard error."""

import orjson
import typer
from rich.console import Console
from rich.table import Table

# Without markup, a file or class called "[red]" stays text.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
remarks = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(body: object) -> None:
    typer.echo(orjson.dumps(body))


def plain_table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, show_header=bool(headings))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
