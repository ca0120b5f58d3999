"""Keep a second core busy without changing any result."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar, cast

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")

_END = object()


def one_blas_thread() -> AbstractContextManager[object]:
    """Trackers multiply small matrices, between which BLAS's idle threads would spin on the core that decodes."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def ahead(items: Iterable[Item], depth: int = 4) -> Generator[Item, None, None]:
    """Yield the items in order while a thread of its own works out the next `depth` of them.

    Errors reach the consumer. When the consumer stops early, so does the thread.
    """
    source = iter(items)
    pool = ThreadPoolExecutor(1, thread_name_prefix="vivotrack")
    try:
        pending = deque(pool.submit(next, source, _END) for _ in range(depth))
        while (item := pending.popleft().result()) is not _END:
            pending.append(pool.submit(next, source, _END))
            yield cast(Item, item)
    finally:
        pool.shutdown(cancel_futures=True)
        if isinstance(source, Generator):
            source.close()
