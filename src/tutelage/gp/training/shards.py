"""Work divided among workers. Each shard is one value, which stays with its worker."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, TypeVar

T = TypeVar("T")
S = TypeVar("S", covariant=True)


class Shards(Protocol[S]):
    """The functions must be pure, and able to be pickled: a cluster may run one again."""

    def map(self, function: Callable[[S], T]) -> "Shards[T]":
        """The results stay with the workers."""

    def collect(self, function: Callable[[S], T]) -> Iterator[T]:
        """The results come to the caller, in the order of the shards."""

    def reduce(self, function: Callable[[S], T], combine: Callable[[T, T], T]) -> T:
        """The results, combined in their order. Workers may combine their own first."""
        return reduce(combine, self.collect(function))


@dataclass(frozen=True)
class LocalShards(Shards[S]):
    items: tuple[S, ...]
    threads: Executor | None = None

    def map(self, function: Callable[[S], T]) -> Shards[T]:
        return LocalShards(tuple(self.collect(function)), self.threads)

    def collect(self, function: Callable[[S], T]) -> Iterator[T]:
        if self.threads is None or len(self.items) == 1:
            return map(function, self.items)
        return self.threads.map(function, self.items)
