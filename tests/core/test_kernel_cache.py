import pytest
from numba.core.caching import IndexDataCacheFile

from vivotrack.core.jit import kernel


def doubled(number):
    return 2 * number


@pytest.mark.parametrize(("use", "fault"), [("save", OSError(28, "No space left on device")), ("load", EOFError())])
def test_a_kernel_runs_though_its_cache_fails(monkeypatch, tmp_path, use, fault):
    tried = []

    def fail(*_):
        tried.append(use)
        raise fault

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(IndexDataCacheFile, use, fail)
    assert (kernel(doubled)(21), tried) == (42, [use])
