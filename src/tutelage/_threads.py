"""Threads: BLAS is kept to one, and the cores go to whole parts of the work instead."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread: on matrices that fit in the cache, more threads are slower."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


def thread_count(n_jobs: int | None) -> int:
    """None takes as many as BLAS would have, which OMP_NUM_THREADS and joblib's workers limit."""
    if n_jobs is not None:
        return int(effective_n_jobs(n_jobs))
    if libraries := _controller().select(user_api="blas").info():
        return min(int(library["num_threads"]) for library in libraries)
    # Apple's Accelerate is a BLAS that threadpoolctl does not see.
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return max(min([int(cpu_count()), *(int(limit) for limit in limits if limit.isdecimal())]), 1)


class Serial(Executor):
    """Does each piece of work in the caller's own thread."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], **_: Any) -> Iterator[T]:
        return map(fn, *iterables)


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(count) if count > 1 else Serial()
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes many milliseconds
