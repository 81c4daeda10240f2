"""Leaving the training rows with a cluster's workers, and gathering what the engine needs here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tutelage.distributed.parts import Survey, coded_runs, joined
from tutelage.distributed.shards import Delayed, shards_and_digests
from tutelage.gp.arrays import Indices
from tutelage.gp.sampling import spaced_rows
from tutelage.gp.training.boosting import LEVEL_ROWS
from tutelage.gp.training.sources import Sources
from tutelage.inspection.novelty import NoveltyTest, Profiler, Profiles
from tutelage.models.meta_gp.all_rows import RemoteRows, sources_of
from tutelage.preprocessing.training import Training

SUBSAMPLE_ROWS = 20_000  # or more, where the sources are many


@dataclass(frozen=True)
class Digest:
    """What a worker sends of a run of tasks."""

    subsample: Training
    sizes: Indices
    profiles: Profiles


def sharded(
    parts: Sequence[Delayed],
    found: Survey,
    sample: Training,
) -> tuple[Training, RemoteRows]:
    """A subsample of the table, and all its rows. `sample` is the survey's, as `fit` reads it."""
    sample, runs = coded_runs(parts, found, sample)
    # Like the survey, this draws from a fixed seed, and leaves the engine the draws of any fit.
    profiler = Profiler.learn(sample, np.random.default_rng(0))
    share = min(SUBSAMPLE_ROWS / found.sample.total, 1.0)
    shards, digests = shards_and_digests(runs, _shards, partial(_digest, profiler, share))

    sizes = np.concatenate([digest.sizes for digest in digests])
    shards = shards.map(partial(_placed, np.append(0, np.cumsum(sizes))))
    novelty = partial(NoveltyTest.of, profiler, [digest.profiles for digest in digests])
    return joined([digest.subsample for digest in digests]), RemoteRows(shards, sizes, novelty)


def _shards(run: Training) -> tuple[Sources, ...]:
    return sources_of(run).shards()


def _placed(starts: Indices, sources: Sources) -> Sources:
    """Where a shard lies among all the rows is known only once every run is merged."""
    start = int(starts[sources.tasks[0]])
    return replace(sources, positions=slice(start, start + len(sources.inputs)))


def _digest(profiler: Profiler, share: float, run: Training) -> Digest:
    sizes = np.bincount(run.tasks - run.tasks[0])
    counts = np.minimum(np.maximum(np.ceil(share * sizes).astype(int), LEVEL_ROWS), sizes)
    return Digest(_subsample(run, sizes, counts), sizes, profiler(run))


def _subsample(run: Training, sizes: Indices, counts: Indices) -> Training:
    """`counts` rows of each task, which together weigh as much as the task."""
    rows, tasks = spaced_rows(sizes, counts), run.tasks - run.tasks[0]
    gains = np.bincount(tasks, run.weights) / np.bincount(tasks[rows], run.weights[rows])
    few = run.at(rows)
    return replace(
        few,
        frame=run.frame.iloc[few.origins],
        origins=np.arange(len(rows)),
        weights=few.weights * gains[tasks[rows]],
    )
