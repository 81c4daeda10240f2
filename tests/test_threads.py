import pytest
from threadpoolctl import ThreadpoolController

from tutelage import _threads


@pytest.mark.parametrize(("limit", "expected"), [("", 8), ("3", 3), ("64", 8)])
def test_with_no_blas_in_sight_the_cores_are_used_up_to_a_limit(monkeypatch, limit, expected):
    monkeypatch.setattr(_threads, "_controller", lambda: ThreadpoolController().select(prefix="-"))
    monkeypatch.setattr(_threads, "cpu_count", lambda: 8)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert _threads.thread_count(None) == expected
