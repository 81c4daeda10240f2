"""`--scheduler`, and `fit` on a Dask frame, against a Dask cluster on loopback."""

import os
import signal
import socket
import sys
from itertools import count
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.metrics import log_loss

import tutelage
from tutelage.distributed import files
from tutelage.distributed.shards import Block, DaskShards, kept, later
from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.task_covariance import TaskParameters
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training import sources as sources_module
from tutelage.gp.training.final_ep import Start, fit_experts
from tutelage.gp.training.sources import LocalShards, Sources
from tutelage.models.meta_gp import on_cluster

PREDICT = "predict sites.tutelage sources.csv new.csv"
FIT = "fit parts --task site --label outcome"


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        yield connected


@pytest.fixture
def scheduler(cluster):
    """The flag that names the cluster, which must then be given work."""
    before = cluster.scheduler.n_tasks
    yield f"--scheduler {cluster.scheduler_address}"
    assert cluster.scheduler.n_tasks > before


@pytest.fixture
def parts(sources):
    """The study as a folder of three files, each with rows of every site."""
    Path("parts").mkdir()
    for k in range(3):
        sources[k::3].to_parquet(f"parts/{k}.parquet", index=False, row_group_size=10)
    return Path("parts")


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


def test_with_the_kernel_fixed_the_sweeps_equal_those_of_one_process(client, monkeypatch):
    rng, sizes = np.random.default_rng(0), [5, 120, 9, 40, 3, 200, 14, 70]
    rows, inputs = TaskRows(np.repeat(range(8), sizes), 8), rng.normal(size=(sum(sizes), 2))
    signs = np.sign(inputs[:, 0] + np.sin(rows.tasks) * inputs[:, 1] + rng.normal(size=sum(sizes)))
    whole = Sources.of_all(inputs, rows, Observations.of(signs[None]))
    prior, dispersions = TaskParameters.initial(8, 2, rng), Dispersions.initial(8)
    shared = rng.normal(size=(2, 21))
    start = Start(Probit(), [prior], [shared], dispersions, whole.observations)
    basis = KernelBasis(inputs[:20], np.zeros(2), 0.5)
    maps = (lambda sources: basis.features(sources.inputs),) * 2
    monkeypatch.setattr(sources_module, "LEAST_SHARD", 100)
    shards = whole.shards()
    blocks = kept([later(Block, own)() for own in (shards[:2], shards[2:])])

    here, spread = (
        fit_experts(each, start, maps, sum(sizes), 50, np.array(sizes)).posteriors[0]
        for each in (LocalShards((whole,)), DaskShards(blocks))
    )
    assert_allclose(spread.means, here.means, atol=1e-9)
    assert_allclose(*(each.covariances_of(np.arange(8)) for each in (spread, here)), atol=1e-5)


def sites(first, last):
    rng = np.random.default_rng(first)
    site = rng.integers(first, last, 150 * (last - first))
    X = pd.DataFrame(rng.normal(size=(len(site), 2)), columns=["a", "b"]).assign(site=site)
    latent = np.sin(2 * X["a"]) + X["b"] + 0.3 * np.cos(site)
    return X, latent + rng.normal(0, 0.7, len(X))


def class_loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def number_loss(model, X, y):
    """The log loss of the normal distribution that has the predictive quartiles."""
    low, high = model.predict_interval(X, coverage=0.5).T
    return -norm.logpdf(y, (low + high) / 2, (high - low) / (2 * norm.ppf(0.75))).mean()


@pytest.mark.parametrize(
    ("estimator", "outcome", "loss"),
    [
        (tutelage.MetaGPClassifier, lambda y: y > 0, class_loss),
        (tutelage.MetaGPRegressor, lambda y: y, number_loss),
    ],
    ids=["classes", "numbers"],
)
def test_whole_fits_agree(client, monkeypatch, estimator, outcome, loss):
    """The sample and the subsample are made smaller than the table, as they are on a large one."""
    for name in ("LEAST_SAMPLE", "MOST_SAMPLE"):
        monkeypatch.setattr(sources_module, name, 1_200)
    monkeypatch.setattr(on_cluster, "SUBSAMPLE_ROWS", 600)
    (X, y), (new_X, new_y) = sites(0, 24), sites(12, 36)
    frame = dd.from_pandas(X.assign(y=outcome(y)), npartitions=3)
    here = estimator("site", random_state=0).fit(X, outcome(y))
    spread = estimator("site", random_state=0).fit(frame[list(X)], frame["y"])
    expected = loss(here, new_X, outcome(new_y))
    assert loss(spread, new_X, outcome(new_y)) == pytest.approx(expected, rel=0.01)


def test_the_workers_read_a_folder_as_one_process_would(
    run, sources, new, parts, scheduler, monkeypatch
):
    monkeypatch.setattr(files, "PIECE_CELLS", 100)
    sources[:0].to_parquet(parts / "empty.parquet")
    unlabelled = pd.concat([sources[:3].assign(outcome=None), sources[:2].assign(outcome="n/a")])
    unlabelled.to_parquet(parts / "unlabelled.parquet", index=False)
    result = run(f"{FIT} -o spread.tutelage {scheduler}")
    assert "Learned from 100 rows" in result.stdout
    assert result.stderr == "Note: Left out 5 rows with no label.\n"
    spread, here = tutelage.load("spread.tutelage"), tutelage.load("sites.tutelage")
    X = pd.concat([sources, new]).drop(columns="outcome")
    assert_allclose(spread.predict_proba(X), here.predict_proba(X), atol=1e-3)


def test_counts_with_weights_in_subfolders_named_by_site(run, sources, scheduler):
    rng = np.random.default_rng(0)
    table = sources.assign(
        outcome=rng.poisson(sources["age"] / 10),
        years=rng.uniform(1, 2, 100),
        copies=rng.integers(3, size=100),
        ward=sources["ward"].mask(sources.index == 70, "ACUTE"),
        seen=pd.date_range("2020", periods=100).strftime("%d/%m/%Y"),
    )
    table.to_parquet("parts", partition_cols=["site"])
    flags = "--exposure years --weight copies --missing 30"
    run(f"{FIT} {flags} -o here.tutelage")
    run(f"{FIT} {flags} -o spread.tutelage {scheduler}")
    spread, here = tutelage.load("spread.tutelage"), tutelage.load("here.tutelage")
    X = table.drop(columns=["outcome", "copies"])
    assert spread.tasks_.tolist() == ["007", "NA", "north", "south"]
    assert spread.schema_ == here.schema_
    assert_allclose(spread.predict(X), here.predict(X), rtol=1e-3)


def test_files_that_declare_different_levels_keep_their_order(run, sources, parts, scheduler):
    for k, levels in enumerate([["low", "mid"], ["mid", "high"], ["low", "mid"]]):
        rows = sources[k::3].assign(case="unread")
        grades = pd.Categorical.from_codes(np.arange(len(rows)) % 2, levels, ordered=True)
        rows.assign(ward=grades).to_parquet(parts / f"{k}.parquet", index=False)
    run(f"{FIT} --ignore case -o spread.tutelage {scheduler}")
    ward = tutelage.load("spread.tutelage").schema_.columns[-1]
    assert (ward.ordered, ward.levels) == (True, ("low", "mid", "high"))


def test_a_bad_cell_is_named_by_its_file_and_row(refusal, sources, parts, scheduler, monkeypatch):
    monkeypatch.setattr(files, "PIECE_CELLS", 100)
    bad = sources.assign(dose=sources["dose"].mask(sources.index == 86, np.inf))
    bad.to_parquet(parts / "bad.parquet", row_group_size=10)
    message = refusal(f"{FIT} -o m.tutelage {scheduler}")
    assert "bad.parquet, row 87, column 'dose': 'inf' is infinite" in message


def test_files_with_unlike_columns(refusal, sources, parts, scheduler):
    sources.rename(columns={"dose": "mg"}).to_parquet(parts / "odd.parquet")
    message = refusal(f"{FIT} -o m.tutelage {scheduler}")
    assert "odd.parquet differ from those of" in message
    assert "it lacks 'dose', and also has 'mg'" in message


def test_what_the_workers_cannot_fit(refusal, cluster):
    Path("parts").mkdir()
    flags = f"--task site --label outcome -o m.tutelage --scheduler {cluster.scheduler_address}"
    assert "parts holds no Parquet files" in refusal(f"fit parts {flags}")
    assert "sources.csv is not one" in refusal(f"fit sources.csv {flags}")
    assert "fits in one process" in refusal(f"fit sources.csv {flags} --model cmtmc")


@pytest.mark.parametrize("line", [f"{PREDICT} -o out.csv", f"{FIT} -o m.tutelage"])
def test_a_scheduler_that_does_not_answer(refusal, parts, monkeypatch, line):
    monkeypatch.setattr("tutelage.distributed.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        message = refusal(f"{line} --scheduler {address}")
    assert f"No Dask scheduler answers at {address}" in message


@pytest.mark.parametrize("line", [f"{PREDICT} -o out.csv", f"{FIT} -o m.tutelage"])
def test_without_dask_the_extra_is_named(refusal, parts, cluster, monkeypatch, line):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in refusal(f"{line} --scheduler {cluster.scheduler_address}")


def test_a_worker_that_dies_in_mid_fit_costs_only_time(client, cluster, sources, monkeypatch):
    """It comes last, since the worker that takes the dead one's place starts slowly."""
    sweeps, reduce, lost = count(), DaskShards.reduce, []

    def reduce_and_kill(shards, *functions):
        total = reduce(shards, *functions)
        if next(sweeps) == 1:
            lost.append(client.who_has()[shards.blocks[0].key][0])
            os.kill(client.run(os.getpid)[lost[0]], signal.SIGKILL)
        return total

    X, y = sources.drop(columns="outcome"), sources["outcome"]
    frame = dd.from_pandas(sources, npartitions=3)
    monkeypatch.setattr(DaskShards, "reduce", reduce_and_kill)
    spread = tutelage.MetaGPClassifier("site", random_state=0).fit(frame[list(X)], frame["outcome"])
    assert lost[0] not in client.nthreads()
    here = tutelage.MetaGPClassifier("site", random_state=0).fit(X, y)
    assert_allclose(spread.predict_proba(X), here.predict_proba(X), atol=1e-3)


def test_the_workers_read_times_and_events(run, sources, scheduler):
    days = np.random.default_rng(0).exponential(sources["age"]).round()
    Path("times").mkdir()
    for k, rows in sources.assign(days=days).groupby(sources.index % 2):
        rows.to_parquet(f"times/{k}.parquet", index=False)
    fit = "fit times --task site --time days --event outcome --censored well"
    run(f"{fit} -o here.tutelage")
    run(f"{fit} -o there.tutelage {scheduler}")
    here, there = (tutelage.load(f"{name}.tutelage") for name in ("here", "there"))
    assert there.event_counts_.to_dict() == {"ill": (sources["outcome"] == "ill").sum()}
    X = sources.drop(columns="outcome")
    assert_allclose(there.predict_risk(X, [30]), here.predict_risk(X, [30]), atol=0.02)
