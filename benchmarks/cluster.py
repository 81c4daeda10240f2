"""Time `tutelage fit --scheduler` on two local workers, at a million rows and at ten million."""

import argparse
import resource
import sys
import time
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
from distributed import Client, LocalCluster
from sklearn.metrics import log_loss

import tutelage
from benchmarks.speed.measure import isolated
from benchmarks.speed.problems import Clustered
from tutelage.cli.app import app
from tutelage.distributed.shards import DaskShards

WORKERS, MEMORY = 2, "2GiB"
TASKS_IN_A_FILE = 250
MIB = 2**20


@dataclass(frozen=True)
class Fit:
    """What the process that runs the command sees."""

    seconds: float
    processor: float
    peak: float
    sweeps: np.ndarray  # the bytes sent in each
    runs: int  # of tasks, each of which is one Dask task in a sweep
    sent: int  # in all


def write_table(problem, folder):
    """Each task spans two files."""
    for first in range(0, problem.tasks, TASKS_IN_A_FILE):
        X, y = problem.draw(range(first, min(first + TASKS_IN_A_FILE, problem.tasks)))
        for half in (0, 1):
            X.assign(label=y)[half::2].to_parquet(folder / f"{half}-{first}.parquet", index=False)


def loopback_bytes():
    """Of every process, so a message counts once for each hop, with its headers."""
    counters = psutil.net_io_counters(pernic=True)
    return sum(counter.bytes_sent for name, counter in counters.items() if name in ("lo", "lo0"))


def usage():
    """This process's processor seconds, and its peak MiB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MIB


def load_libraries():
    """So that start-up, which would flatter the ratio, is not timed."""
    for name in ("distributed.files", "models.meta_gp.on_cluster", "models.loading"):
        import_module(f"tutelage.{name}")


def fit(folder, output, address):
    """A sweep ends with one sum over the shards, so the counter is read after each."""
    readings, runs, reduce = [], [], DaskShards.reduce

    def counted(shards, *functions):
        total = reduce(shards, *functions)
        readings.append(loopback_bytes())
        runs.append(len(shards.blocks))
        return total

    load_libraries()
    flags = ["--task", "task", "--label", "label", "-o", str(output), "--scheduler", address]
    start, before, sent = time.perf_counter(), usage()[0], loopback_bytes()
    with patch.object(DaskShards, "reduce", counted), redirect_stdout(StringIO()):
        if app(["fit", str(folder), *flags], standalone_mode=False):
            sys.exit("The fit failed.")
    seconds, (after, peak) = time.perf_counter() - start, usage()
    return Fit(seconds, after - before, peak, np.diff(readings), runs[0], loopback_bytes() - sent)


def measure(problem):
    """A row of the table, on a fresh cluster."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": MEMORY}
    with (
        TemporaryDirectory() as scratch,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        folder, output = Path(scratch), Path(scratch) / "model.tutelage"
        isolated(write_table, problem, folder)
        client.run(load_libraries)
        before, scheduling = client.run(usage), usage()[0]
        run = isolated(fit, folder, output, cluster.scheduler_address)
        after, scheduling = client.run(usage), usage()[0] - scheduling
        if set(after) != set(before):
            sys.exit("A worker was restarted, probably for want of memory.")
        loss = isolated(loss_at_new_tasks, problem, output)
    working = sum(after[worker][0] - before[worker][0] for worker in after)
    return {
        "Seconds": run.seconds,
        "Processor seconds, in all": run.processor + working + scheduling,
        "... of the command": run.processor,
        "... of the workers": working,
        "... of the scheduler": scheduling,
        "Peak MiB of the command": run.peak,
        "Peak MiB of a worker": max(peak for _, peak in after.values()),
        "Log loss at new tasks, with each row alone": loss,
        "Runs of tasks": run.runs,
        "Sweeps": len(run.sweeps) + 1,
        "MB sent in the median sweep": np.median(run.sweeps) / 1e6,
        "MB sent in all": run.sent / 1e6,
    }


def loss_at_new_tasks(problem, path):
    X, y = problem.draw(range(problem.tasks, problem.tasks + problem.new_tasks))
    return log_loss(y, tutelage.load(path).predict_proba(X))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument(
        "--tasks", type=int, nargs="+", default=[1_000, 10_000], help="of 1,000 rows"
    )
    sizes = parser.parse_args().tasks
    columns = [measure(Clustered(tasks)) for tasks in sizes]
    print("| |", " | ".join(f"{1000 * tasks:,} rows" for tasks in sizes), "| Ratio |")
    print("| --- |" + " ---: |" * (len(sizes) + 1))
    for name in columns[0]:
        values = [column[name] for column in columns]
        cells = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values]
        print(f"| {name} |", " | ".join(cells), f"| {values[-1] / values[0]:.1f} |")


if __name__ == "__main__":
    main()
