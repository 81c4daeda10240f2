"""`--scheduler`, against a Dask cluster on loopback."""

import socket
import sys

import pandas as pd
import pytest

distributed = pytest.importorskip("distributed")

PREDICT = "predict sites.tutelage sources.csv new.csv"


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local


@pytest.fixture
def scheduler(cluster):
    """The flag that names the cluster, which must then be given work."""
    before = cluster.scheduler.n_tasks
    yield f"--scheduler {cluster.scheduler_address}"
    assert cluster.scheduler.n_tasks > before


def test_predictions_equal_the_serial_ones(run, read, scheduler):
    run(f"{PREDICT} -o serial.csv")
    run(f"{PREDICT} -o threads.csv --jobs 2")
    run(f"{PREDICT} -o cluster.csv {scheduler}")
    for file in ("threads.csv", "cluster.csv"):
        pd.testing.assert_frame_equal(read(file), read("serial.csv"), rtol=1e-12, atol=0)


def test_scores_equal_the_serial_ones(answer, scheduler):
    line = "evaluate sources.csv --task site --label outcome --folds 2"
    serial, spread = (pd.DataFrame(answer(f"{line} {flag}")["by_task"]) for flag in ("", scheduler))
    pd.testing.assert_frame_equal(spread, serial, rtol=1e-9, atol=0)


def test_a_scheduler_that_does_not_answer(refusal, monkeypatch):
    monkeypatch.setattr("tutelage.cli.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        message = refusal(f"{PREDICT} -o out.csv --scheduler {address}")
    assert f"No Dask scheduler answers at {address}" in message


def test_without_dask_the_extra_is_named(refusal, cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    line = f"{PREDICT} -o out.csv --scheduler {cluster.scheduler_address}"
    assert "pip install '.[dask]'" in refusal(line)
