import subprocess
import sys

import pytest

# The scheduler ends as a killed one does, without a word to its client.
SCHEDULER = """
import distributed, sys
hidden = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
local = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=hidden)
print(local.scheduler_address, flush=True)
sys.stdin.read()
"""


def test_a_lost_scheduler_gets_one_line_and_no_traceback(tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "a.mp4").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SCHEDULER], **pipes) as scheduler:
        command = ["batch", tmp_path, "-o", tmp_path / "study", "--scheduler", scheduler.stdout.readline().strip()]
        with subprocess.Popen([sys.executable, "-m", "vivotrack", *command], **pipes) as batch:
            assert any("no workers yet" in line for line in batch.stderr)
            scheduler.kill()
            (line,) = batch.stderr.readlines()
    assert "went away" in line
    assert batch.returncode in (1, 2)  # as it went before or after it was given the video
