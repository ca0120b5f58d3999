"""What is wrong with a sheet, gathered so that the user can put it all right at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from vivotrack.core.errors import InputError


class SheetError(InputError):
    """All that is wrong with a sheet, one line for each problem."""


class Problems:
    """Sentences on one sheet, each with its line, or 0."""

    def __init__(self, sheet_name: str) -> None:
        self.sheet_name = sheet_name
        self.found: list[tuple[int, str]] = []

    def add(self, problem: str, line: int = 0) -> None:
        self.found.append((line, f"{f'line {line} of ' if line else ''}{self.sheet_name} {problem}"))

    @contextmanager
    def checking(self, line: int, what: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(f"has {what} that cannot be used, as {error}", line)

    def raise_any(self) -> None:
        if self.found:
            raise SheetError("\n".join(dict.fromkeys(problem for _, problem in sorted(self.found))))
