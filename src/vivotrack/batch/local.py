"""Worker processes on this computer. The standard pools fail every task, or hang, when one worker is killed."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from vivotrack.batch.workers import Failure, Task, attempt
from vivotrack.core.errors import InputWarning
from vivotrack.core.threads import core_count

# Read once, when each library is loaded. The workers already fill every core.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"],
    "1",
)


@dataclass(frozen=True)
class LocalWorkers:
    """`count` processes, or one for each core that this process may use."""

    count: int | None = None

    def run(self, work: Callable[..., Any], tasks: Sequence[Task]) -> Generator[tuple[int, Any]]:
        count = self.count or core_count()
        waiting = deque(enumerate(tasks))
        busy: dict[Any, _Worker] = {}
        try:
            while waiting or busy:
                while waiting and len(busy) < count:
                    worker = _Worker(work)
                    busy[worker.pipe] = worker
                    worker.begin(*waiting.popleft())
                for pipe in wait(list(busy)):
                    worker = busy[pipe]
                    ended = worker.index, worker.result()
                    if waiting and worker.process.is_alive():
                        worker.begin(*waiting.popleft())
                    else:
                        busy.pop(pipe).stop()
                    yield ended
        finally:
            for worker in busy.values():
                worker.stop()


class _Worker:
    """A process that takes one task at a time, so that its death can be laid to that task."""

    def __init__(self, work: Callable[..., Any]) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the libraries' thread pools
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(work, far_end), daemon=True)
        self.index = -1
        with _inheritance(), far_end:
            self.process.start()

    def begin(self, index: int, task: Task) -> None:
        self.index = index
        with suppress(OSError):  # it has just died, which `result` reports
            self.pipe.send(task)

    def result(self) -> Any:
        try:
            return self.pipe.recv()
        except EOFError, OSError:
            self.process.join()
            return Failure(
                f"its worker was killed or crashed (exit status {self.process.exitcode}): "
                "run the batch again, with fewer --workers if memory ran out"
            )

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


@contextmanager
def _inheritance() -> Iterator[None]:
    """What a worker needs from its first instruction on: single threads, and to leave Ctrl-C to its parent."""
    with ExitStack() as undo:
        for name, value in _ONE_THREAD.items():
            if name in os.environ:
                undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                undo.callback(os.environ.pop, name)
            os.environ[name] = value
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _serve(work: Callable[..., Any], pipe: Connection) -> None:
    warnings.simplefilter("ignore", InputWarning)  # the same sentences are among each result's notes
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(attempt(work, *pipe.recv()))


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
