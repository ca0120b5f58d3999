"""Named settings, checked once, from which the command line, the viewer's forms and a run's record are all made."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from vivotrack.core.errors import InputError

_ALIKE = 0.75  # difflib's ratio


class Settings(BaseModel):
    """A frozen model whose fields carry their unit in the name and a description for the user."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
                raise cause from None
            if problem["type"] == "extra_forbidden":
                refuse_unknown(map(str, problem["loc"][:1]), type(self).model_fields)
            name = next(map(str, problem["loc"]), None)
            subject = "the settings do not fit together" if name is None else f"{name} cannot be {values.get(name)}"
            raise InputError(f"{subject}: {problem['msg'].removeprefix('Value error, ').lower()}") from None


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            guess = "".join(f" (is {near} meant?)" for near in get_close_matches(name, known, 1, _ALIKE))
            raise InputError(f"there is no setting {name}{guess}: choose from {', '.join(known)}") from None
