"""Shards on Dask, which places them, and computes again those that a lost worker held."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import partial, reduce
from itertools import chain
from typing import Any, Generic, TypeVar

import dask
import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from dask.system import CPU_COUNT
from distributed import get_client
from joblib import ParallelBackendBase

from tutelage._threads import one_blas_thread
from tutelage.gp.training.sources import Shards

T = TypeVar("T")
S = TypeVar("S", covariant=True)

Delayed = Any  # one of Dask's lazy values


@dataclass(frozen=True)
class Block(Generic[S]):
    """The shards that one Dask task works on, so that a function travels once for them all."""

    shards: tuple[S, ...]


@dataclass(frozen=True)
class DaskShards(Shards[S]):
    blocks: Sequence[Delayed]

    def map(self, function: Callable[[S], T]) -> Shards[T]:
        return DaskShards(kept([later(_mapped, function)(block) for block in self.blocks]))

    def collect(self, function: Callable[[S], T]) -> Iterator[T]:
        blocks = computed([later(_mapped, function)(block) for block in self.blocks])
        return chain.from_iterable(block.shards for block in blocks)

    def reduce(self, function: Callable[[S], T], combine: Callable[[T, T], T]) -> T:
        totals = computed([later(_reduced, function, combine)(block) for block in self.blocks])
        total: T = reduce(combine, totals)
        return total


class ClusterBackend(ParallelBackendBase):  # type: ignore[misc]
    """Runs joblib's work on the current client.

    joblib's own back end for Dask waits for ever on work that kills its workers.
    """

    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        return max(worker_threads(), 2)  # given one, joblib would do the work in this process

    def configure(self, n_jobs: int = 1, parallel: Any = None, **_: Any) -> int:
        self.executor = get_client().get_executor(pure=False)
        return self.effective_n_jobs(n_jobs)

    def submit(self, func: Callable[[], T], callback: Any = None) -> Future[T]:
        with _large_functions_allowed():
            future: Future[T] = self.executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[T]) -> T:
        return out.result()


def shards_and_digests(
    runs: Sequence[Delayed], split: Callable[[Any], tuple[S, ...]], digest: Callable[[Any], T]
) -> tuple[Shards[S], list[T]]:
    """Each run's shards, which stay with the workers, and its digest, which comes here."""
    # Started together, both use each run while it is there, and then its frame is dropped.
    started = kept([*map(later(_block, split), runs), *map(later(digest), runs)])
    return DaskShards(started[: len(runs)]), computed(started[len(runs) :])


def as_shards(values: Sequence[Delayed]) -> Shards[Any]:
    """Each lazy value as one shard."""
    return DaskShards([later(_block, _alone)(value) for value in values])


def later(function: Callable[..., Any], *fixed: Any) -> Delayed:
    """The function as a lazy one. Dask does not search the fixed arguments for lazy values."""
    return dask.delayed(partial(function, *fixed), pure=False)


def kept(values: Sequence[Delayed]) -> list[Delayed]:
    """Start on the values, and leave them with the workers."""
    with _large_functions_allowed():
        return list(dask.persist(*values))


def computed(values: Sequence[Delayed]) -> list[Any]:
    with _large_functions_allowed():
        return list(dask.compute(*values))


def worker_threads() -> int:
    """Those of the cluster or, where there is none, of Dask's own pool."""
    try:
        client = get_client()
    except ValueError:
        return int(CPU_COUNT)
    return max(sum(map(int, client.nthreads().values())), 1)


def bytes_in(value: object) -> int:
    """Of the arrays and frames in a tree of records. Dask goes by this to move and spill them."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if is_dataclass(value):
        return bytes_in(tuple(vars(value).values()))
    return sum(map(bytes_in, value)) if isinstance(value, tuple) else 0


def _alone(value: T) -> tuple[T]:
    return (value,)


def _block(split: Callable[[Any], tuple[S, ...]], run: Any) -> Block[S]:
    return Block(split(run))


def _mapped(function: Callable[[S], T], block: Block[S]) -> Block[T]:
    with one_blas_thread():
        return Block(tuple(map(function, block.shards)))


def _reduced(function: Callable[[S], T], combine: Callable[[T, T], T], block: Block[S]) -> T:
    return reduce(combine, map(function, block.shards))


@contextmanager
def _large_functions_allowed() -> Iterator[None]:
    """Dask advises scattering a large argument, but it cannot recover what was scattered."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


sizeof.register(Block, bytes_in)
