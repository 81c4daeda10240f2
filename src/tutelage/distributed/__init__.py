"""Everything that knows Dask: a table that no process holds whole, and work on a cluster.

Dask is optional, so other packages import the modules beneath only when they are given such work.
This one connects to a cluster, and loads Dask only then.
"""

import errno
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from tutelage._words import notice

CONNECT_SECONDS = 10


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[int]:
    """Yield the `n_jobs` to use; within the block, joblib runs on the scheduler's cluster."""
    if jobs == 0:
        raise ValueError("--jobs must be a number of workers, or -1 for all cores.")
    if scheduler is None:
        yield jobs
        return
    with connected(scheduler):
        from joblib import parallel_config

        from tutelage.distributed.shards import ClusterBackend

        with parallel_config(backend=ClusterBackend()):
            yield -1


@contextmanager
def connected(scheduler: str) -> Iterator[None]:
    """Within the block, Dask runs on the scheduler's cluster."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        advice = "In Tutelage's folder, run pip install '.[dask]'."
        raise ValueError(f"--scheduler needs Dask. {advice}") from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that "
            "`dask scheduler` prints, or leave out --scheduler."
        ) from error
    with client:
        if not client.nthreads():
            notice(f"The cluster has no workers. Waiting for one: `dask worker {scheduler}`.")
            client.wait_for_workers(1)
        try:
            yield
        except KilledWorker as error:
            fault = "workers kept dying on the same work. Give each more memory"
            raise OSError(errno.ENOMEM, fault, scheduler) from error
        except CancelledError as error:
            fault = "the scheduler stopped before the work was done. Start it, and run this again"
            raise OSError(errno.EIO, fault, scheduler) from error
