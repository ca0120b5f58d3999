"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the steps done and the steps in all. To cancel the work, raise from it."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    """The `Progress` of callers who want none."""
