"""Sending the library's parallel work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

CONNECT_SECONDS = 10


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[int]:
    """Yield the `n_jobs` to use; within the block, joblib runs on the scheduler's cluster."""
    if jobs == 0:
        raise ValueError("--jobs must be a number of workers, or -1 for one a core.")
    if scheduler is None:
        yield jobs
        return
    try:
        from distributed import Client
    except ImportError as error:
        advice = "In Tutelage's folder, run pip install '.[dask]'."
        raise ValueError(f"--scheduler needs Dask. {advice}") from error
    from joblib import parallel_config

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that "
            "`dask scheduler` prints, or leave out --scheduler."
        ) from error
    with client, parallel_config(backend="dask"):
        yield -1
