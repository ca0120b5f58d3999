"""Named settings, checked once, from which the command line, the viewer's forms and a run's record are all made."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from vivotrack.core.errors import InputError


class Settings(BaseModel):
    """A frozen model whose fields carry their unit in the name and a description for the user."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem, known = error.errors()[0], ", ".join(type(self).model_fields)
            name = problem["loc"][0] if problem["loc"] else None
            if problem["type"] == "extra_forbidden":
                raise InputError(f"there is no setting {name}: choose from {known}") from None
            subject = (
                "the settings do not fit together" if name is None else f"{name} cannot be {values.get(str(name))}"
            )
            raise InputError(f"{subject}: {problem['msg'].removeprefix('Value error, ').lower()}") from None
