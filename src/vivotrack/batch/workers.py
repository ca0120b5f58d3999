"""What a study asks of the processes that do its work."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from vivotrack.batch.rows import as_text
from vivotrack.core.errors import InputError

Task = tuple[Any, ...]
"""The arguments of one call. They are pickled, so they hold paths and settings, never frames."""


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a task that has none."""

    reason: str

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        message = " ".join(as_text(str(error)).split())
        return cls(message if isinstance(error, InputError) else f"{type(error).__name__}: {message}".rstrip(": "))


class Workers(Protocol):
    """Processes on this computer, or on a cluster."""

    def run(self, work: Callable[..., Any], tasks: Sequence[Task]) -> Generator[tuple[int, Any]]:
        """Yield each task's index with its result or `Failure`, as it ends. Closing the generator stops the work."""


def attempt(work: Callable[..., Any], *task: Any) -> Any:
    """The task's result or its `Failure`: whatever is wrong with one video must not stop the others."""
    try:
        return work(*task)
    except Exception as error:
        return Failure.of(error)
