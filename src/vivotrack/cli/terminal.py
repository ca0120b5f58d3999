"""What commands show. Everything is plain text, so that users' file names are never read as markup."""

import _thread
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import zip_longest
from typing import Any

from vivotrack.core.errors import InputWarning
from vivotrack.core.progress import Progress, ignore_progress


def complain(message: str, kind: str = "error") -> None:
    """Print one line on stderr."""
    print(f"{kind}: {' '.join(message.splitlines())}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows with their columns aligned."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    for row in rows:
        print("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip())


class _Notices(logging.Handler):
    """Looks stderr up for each message, because a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show vivotrack's warnings and notices as plain lines on stderr."""
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
        if issubclass(category, InputWarning):
            complain(str(message), "warning")
        else:
            show_others(message, category, *place, **options)

    if isinstance(sys.stdout, TextIOWrapper):  # a file's name, or a µ, may be more than the terminal can encode
        sys.stdout.reconfigure(errors="replace")
    logger, handler = logging.getLogger("vivotrack"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def insistent_ctrl_c() -> Iterator[None]:
    """Repeat a Ctrl-C that lands where Python must ignore it, as in the callbacks of numba's compiler."""
    report_others = sys.unraisablehook

    def repeat(ignored: Any) -> None:
        if ignored.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, _thread.interrupt_main).start()
        else:
            report_others(ignored)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = report_others


@contextmanager
def tidy_termination() -> Iterator[None]:
    """Unwind when a scheduler or `kill` ends the command, so that no draft of the results is left behind."""
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on stderr that follows each stage of the work and then vanishes. Logs and pipes get none."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    ) as bar:
        task = bar.add_task("Opening", total=None)

        def report(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=total)

        yield report
