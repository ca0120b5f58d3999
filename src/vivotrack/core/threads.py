"""Keep the other cores busy without changing any result."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import cache
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

import cv2
from threadpoolctl import ThreadpoolController

_END = object()


def core_count() -> int:
    """Unlike `os.cpu_count`, this heeds a container's limits."""
    return cv2.getNumberOfCPUs()


@contextmanager
def libraries_on_one_thread() -> Iterator[None]:
    """Trackers make many small calls, between which BLAS's and OpenCV's idle threads would spin."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        cv2.setNumThreads(opencv_threads)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def ahead[Item](items: Iterable[Item], depth: int = 4) -> Generator[Item]:
    """Yield the items in order while a thread of its own works out the next `depth` of them.

    Errors reach the consumer. When the consumer stops early, so does the thread.
    """
    source = iter(items)
    wanted: SimpleQueue[bool] = SimpleQueue()
    ready: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()  # futures would cost several times as much
    stopped = Event()

    def work() -> None:
        while wanted.get() and not stopped.is_set():
            try:
                ready.put((next(source, _END), None))
            except BaseException as error:
                ready.put((_END, error))

    worker = Thread(target=work, name="vivotrack", daemon=True)
    for _ in range(depth):
        wanted.put(True)
    worker.start()
    try:
        while (outcome := ready.get())[0] is not _END:
            wanted.put(True)
            yield outcome[0]
        if outcome[1] is not None:
            raise outcome[1]
    finally:
        stopped.set()
        wanted.put(False)
        worker.join()
        if isinstance(source, Generator):
            source.close()


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The result for each item, in order, with the work spread over the cores.

    The caller does whatever no other thread has begun, so it never waits for a busy pool, and calls may be nested.
    """
    futures = [_helpers(os.getpid()).submit(work, item) for item in items[:0:-1]][::-1]
    try:
        own = {i: work(item) for i, item in enumerate(items) if i == 0 or futures[i - 1].cancel()}
        return [own[i] if i in own else futures[i - 1].result() for i in range(len(items))]
    finally:
        wait([future for future in futures if not future.cancel()])


def mapped_ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """As `ahead(map(work, items))`, but with several items in hand at once."""
    with (
        ThreadPoolExecutor(core_count(), "vivotrack") as pool,
        closing(ahead((pool.submit(work, item) for item in items), core_count() + 1)) as futures,
    ):
        for future in futures:
            yield future.result()


@cache
def _helpers(process_id: int) -> ThreadPoolExecutor:
    """Kept, since starting threads costs as much as a small task. A forked child has none of its parent's."""
    return ThreadPoolExecutor(max(core_count() - 1, 1), "vivotrack")
