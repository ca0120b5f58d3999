"""vivotrack settings."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from vivotrack.cli.terminal import print_table
from vivotrack.core.errors import InputError

if TYPE_CHECKING:
    from vivotrack.core.settings import Settings


def settings(
    name: Annotated[str | None, Argument(metavar="[JOB or METHOD]", help="Only this job's, or this method's.")] = None,
) -> None:
    """List the methods, and the settings that --set changes."""
    from vivotrack import cells, tissue
    from vivotrack.measures.definitions import DEFINITIONS

    jobs, wanted = {"cells": cells.METHODS, "tissue": tissue.METHODS}, name and name.lower()
    if wanted not in (None, *(known := [*jobs, *cells.METHODS, *tissue.METHODS])):
        raise InputError(f"there is no job or method {name}: choose from {', '.join(known)}")
    for job, methods in jobs.items():
        for rank, method in enumerate(methods.values()):
            if wanted in (None, job, method.name):
                remark = " (the default)" if rank == 0 else " (needs clicks)" * method.needs_seeds
                _show(f"{job} --method {method.name}{remark}\n  Tracks {method.sentence}.", method)
        if wanted in (None, job):
            _show(f"{job}: definitions of the measures", DEFINITIONS[job])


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
