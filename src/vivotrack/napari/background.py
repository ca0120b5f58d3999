"""Work that must not hold up the window."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from threading import Event
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal

from vivotrack.core.progress import Progress

_PROGRESS_INTERVAL_S = 0.25  # each step of the bar repaints the whole window, which holds up the work


class Background(QObject):
    """Runs one piece of work at a time on a thread. Starting another cancels the last, and drops its result."""

    progressed = Signal(str, int, int)
    busy_changed = Signal(bool)
    failed = Signal(object)
    _ended = Signal(object, object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="vivotrack")
        self._cancelled: Event | None = None
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return self._cancelled is not None

    def start(self, work: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        """Call `work` on the thread, and `then` with its result on the window's."""
        self.cancel()
        self._cancelled = cancelled = Event()
        due_s = 0.0

        def report(stage: str, done: int, total: int) -> None:
            nonlocal due_s
            if cancelled.is_set():
                raise CancelledError
            if (now_s := time.monotonic()) >= due_s or not done:
                due_s = now_s + _PROGRESS_INTERVAL_S
                self.progressed.emit(stage, done, total)

        def run() -> Any:
            report("Starting", 0, 0)
            return work(report)

        self.busy_changed.emit(True)
        self._thread.submit(run).add_done_callback(lambda outcome: self._ended.emit(cancelled, outcome, then))

    def cancel(self) -> None:
        """Ask the work to stop when it next reports progress."""
        if self._cancelled is not None:
            self._cancelled.set()

    def abandon(self) -> None:
        """Cancel the work, and drop its result even if it finishes."""
        self.cancel()
        self._cancelled = None
        self.busy_changed.emit(False)

    def _deliver(self, cancelled: Event, outcome: Future[Any], then: Callable[[Any], None]) -> None:
        if cancelled is not self._cancelled:
            return
        self._cancelled = None
        self.busy_changed.emit(False)
        if (error := outcome.exception()) is None:
            then(outcome.result())
        elif not isinstance(error, CancelledError):
            self.failed.emit(error)
