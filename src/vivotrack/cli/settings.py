"""vivotrack settings."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from vivotrack.cli.terminal import print_table

if TYPE_CHECKING:
    from vivotrack.core.settings import Settings


def settings(
    job: Annotated[Literal["cells", "tissue"] | None, Argument(case_sensitive=False, help="Only this job's.")] = None,
) -> None:
    """List the methods, and the settings that --set changes."""
    from vivotrack import cells, tissue
    from vivotrack.measures.definitions import DEFINITIONS

    for name, methods in {"cells": cells.METHODS, "tissue": tissue.METHODS}.items():
        if job in (None, name):
            for rank, method in enumerate(methods.values()):
                remark = " (the default)" if rank == 0 else " (needs clicks)" * method.needs_seeds
                _show(f"{name} --method {method.name}{remark}\n  Tracks {method.sentence}.", method)
            _show(f"{name}: definitions of the measures", DEFINITIONS[name])


def _show(heading: str, model: type[Settings]) -> None:
    print(heading)
    defaults = model().model_dump(mode="json")
    print_table(
        [
            (name, "-" if defaults[name] is None else str(defaults[name]), field.description or "")
            for name, field in model.model_fields.items()
        ]
    )
    print()
