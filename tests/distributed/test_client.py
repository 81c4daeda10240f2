"""joblib's work on a cluster of the test's own, on loopback."""

import os
import threading

import dask
import distributed
import pytest
from joblib import Parallel, delayed

from tutelage.distributed import workers


@pytest.fixture
def cluster():
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=0, **local) as empty,
    ):
        yield empty


def test_a_late_worker_is_waited_for_and_work_that_kills_it_is_reported(cluster):
    def work(function, *arguments):
        with workers(1, cluster.scheduler_address) as n_jobs:
            return Parallel(n_jobs)(delayed(function)(*arguments) for _ in range(3))

    threading.Timer(0.5, cluster.scale, [1]).start()
    with pytest.warns(UserWarning, match="Waiting for one"):
        assert os.getpid() not in work(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        work(int, "x")
    with pytest.raises(OSError, match="workers kept dying"):
        work(os._exit, 1)
