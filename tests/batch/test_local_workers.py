import multiprocessing
import os
import signal

import pytest
from worker_jobs import obey

from vivotrack.batch import LocalWorkers
from vivotrack.batch.workers import Failure

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


def test_a_killed_worker_or_an_error_fails_only_its_own_task():
    environment = dict(os.environ)
    results = dict(LocalWorkers(2).run(obey, [("die",), ("work",), ("raise",), ("work",)]))
    assert "killed" in results[0].reason
    assert results[2] == Failure("ZeroDivisionError: a bug")
    assert results[1]["threads"] == results[3]["threads"] == (1, "1")
    assert os.environ == environment


def test_workers_run_side_by_side_ignore_ctrl_c_and_are_stopped_by_their_parent():
    ending = LocalWorkers(2).run(obey, [("hang",), ("work",), ("work",), ("work",), ("hang",)])
    _, first = next(ending)
    os.kill(first["pid"], signal.SIGINT)
    assert [next(ending), next(ending)] == [(2, first), (3, first)]
    ending.close()
    assert not multiprocessing.active_children()
