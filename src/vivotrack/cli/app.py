"""The list of commands. Each is a plain function in the module of its own name."""

from importlib import import_module
from typing import Annotated

import typer

from vivotrack import __version__
from vivotrack.cli.options import with_groups_unpacked

COMMANDS = [
    "demo",
    "info",
    "cells",
    "tissue",
    "measure",
    "repeat",
    "batch",
    "view",
    "score",
    "convert",
    "settings",
]

# Plain help, since rich's takes longer to import than everything else together.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    # With no default for the help flag, typer would import pydantic to check it on the way to a command's help.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "default_map": {"help": False}},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"vivotrack {__version__}")
        raise typer.Exit


@app.callback()
def vivotrack(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Track cells and tissue in video of the living body."""


for name in COMMANDS:
    app.command(name)(with_groups_unpacked(getattr(import_module(f"vivotrack.cli.{name}"), name)))
