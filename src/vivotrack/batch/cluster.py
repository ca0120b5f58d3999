"""Workers of a dask.distributed scheduler. They must see the videos and the study's folder at the same paths."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vivotrack.batch.workers import Failure, Task, attempt
from vivotrack.core.errors import InputError

CONNECT_TIMEOUT_S = 10.0


@dataclass(frozen=True)
class ClusterWorkers:
    """The workers of a `distributed.Client`. The scheduler hands a dead worker's video to another."""

    client: Any

    def run(self, work: Callable[..., Any], tasks: Sequence[Task]) -> Generator[tuple[int, Any]]:
        from distributed import KilledWorker, as_completed

        try:
            if tasks and not self.client.nthreads():
                logging.getLogger("vivotrack").info("The scheduler has no workers yet; waiting for some.")
            index_of = {
                self.client.submit(attempt, work, *task, pure=False, priority=-index): index
                for index, task in enumerate(tasks)
            }
        except Exception as error:  # of no one type
            if self.client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError("the dask scheduler went away: start it, and run the batch again") from error
        try:
            for future in as_completed(index_of, loop=self.client.loop):
                try:
                    result = future.result()
                except KilledWorker:
                    result = Failure("each worker that tried it was killed: give the workers more memory or time")
                except CancelledError:
                    result = Failure("the scheduler dropped it or went away: run the batch again")
                except Exception as error:  # such as a worker that cannot import vivotrack
                    result = Failure.of(error)
                yield index_of[future], result
        finally:
            for future in index_of:
                future.release()


@contextmanager
def connect(address: str) -> Iterator[ClusterWorkers]:
    """The workers of the scheduler at an address such as tcp://HOST:8786."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ModuleNotFoundError as error:
        raise InputError('--scheduler needs dask.distributed: run pip install "vivotrack[dask]"') from error
    try:
        get_address_host_port(address)  # a Client that is given a malformed address cannot close itself
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no dask scheduler answers at {address}: check that it is running, and give its address as tcp://HOST:PORT"
        ) from error
    # They log a traceback for each try to reach a lost scheduler, which the rows' failures say in one line.
    levels = {log: log.level for log in map(logging.getLogger, ("distributed.client", "distributed.batched"))}
    for log in levels:
        log.setLevel(logging.CRITICAL)
    try:
        with client:
            yield ClusterWorkers(client)
    finally:
        for log, level in levels.items():
            log.setLevel(level)
