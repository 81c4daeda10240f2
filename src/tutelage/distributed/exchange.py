"""The second pass: each row goes to the worker that will keep its task, and is encoded there."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from operator import getitem

import numpy as np
from dask.sizeof import sizeof

from tutelage._words import require
from tutelage.distributed.parts import Part, blamed_on
from tutelage.distributed.shards import Delayed, as_shards, bytes_in, kept, later, worker_threads
from tutelage.distributed.survey import Survey, stacked, with_every_code
from tutelage.gp.arrays import Indices
from tutelage.preprocessing.codes import Coder
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import read_task_ids
from tutelage.preprocessing.training import BY_ROW, Training, codes_of

# A worker needs room for a few copies of one run. A row also carries about six other numbers.
RUN_CELLS, OTHER_CELLS = 2**24, 6

_CHANGED = (
    "The rows changed between two readings. If they are drawn at random or still being written, "
    "save them first."
)

sizeof.register((Part, Training), bytes_in)


def coded_runs(
    parts: Sequence[Delayed], found: Survey, sample: Training
) -> tuple[Training, list[Delayed]]:
    """The survey's sample and the lazy runs, both with the effects of any codes in all the rows."""
    if not sample.table.schema.coded:
        return sample, runs_of_tasks(parts, found, sample.table)
    schema = with_every_code(parts, sample.table.schema)
    codes = codes_of(schema, schema.read(sample.frame))[sample.origins]
    sample = replace(sample, table=replace(sample.table, schema=schema), codes=codes)
    runs = kept(runs_of_tasks(parts, found, sample.table))
    coder = Coder.learn(sample, as_shards(runs)).rescaled(sample)
    return coder(sample), [later(coder)(run) for run in runs]


def runs_of_tasks(parts: Sequence[Delayed], found: Survey, table: TableEncoder) -> list[Delayed]:
    """A lazy, merged `Training` for each run of whole tasks, in the order of the tasks."""
    sizes = found.sizes[list(table.tasks)].to_numpy()
    cuts = _cuts(sizes, len(table.encoder.inputs))
    pieces: list[list[Delayed]] = [[] for _ in cuts[1:]]
    for part, span in zip(parts, found.spans, strict=True):
        if span:
            first, last = np.searchsorted(cuts, [table.sources[t] for t in span], "right") - 1
            split = later(_split, table, cuts[first : last + 2])(part)
            for k, run in enumerate(pieces[first : last + 1]):
                run.append(later(getitem)(split, k))
    expected = np.split(sizes, cuts[1:-1])
    return [later(_run, table, own)(*run) for own, run in zip(expected, pieces, strict=True)]


def joined(trainings: Sequence[Training]) -> Training:
    arrays = {name: [getattr(each, name) for each in trainings] for name in BY_ROW}
    starts = np.cumsum([0, *(len(each.frame) for each in trainings)])
    arrays["origins"] = [each.origins + starts[k] for k, each in enumerate(trainings)]
    frame = stacked([each.frame for each in trainings])
    return Training(
        trainings[0].table, frame, **{n: np.concatenate(own) for n, own in arrays.items()}
    )


def _cuts(sizes: Indices, inputs: int) -> Indices:
    """Where the runs start and, last, end. Every worker thread gets equally many."""
    threads, starts = worker_threads(), np.append(0, np.cumsum(sizes))
    count = threads * ceil(starts[-1] * (inputs + OTHER_CELLS) / RUN_CELLS / threads)
    return np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)))


def _tasks(table: TableEncoder, part: Part) -> Indices:
    ids = read_task_ids(part.X, table.schema.levels)
    return np.array([*(table.sources.get(name, -1) for name in ids.names), -1])[ids.codes]


def _split(table: TableEncoder, cuts: Indices, part: Part) -> list[Part]:
    runs = np.searchsorted(cuts, _tasks(table, part), "right") - 1
    require(np.all((runs >= 0) & (runs < len(cuts) - 1)), _CHANGED)
    return [part[runs == run] for run in range(len(cuts) - 1)] if cuts[2:].size else [part]


def _run(table: TableEncoder, sizes: Indices, *parts: Part) -> Training:
    require(sum(len(part.X) for part in parts) == sizes.sum(), _CHANGED)
    whole = joined([_encoded(table, part) for part in parts if len(part.X)])
    require(np.array_equal(np.bincount(whole.tasks - whole.tasks.min()), sizes), _CHANGED)
    return whole.merged()


def _encoded(table: TableEncoder, part: Part) -> Training:
    X, rows = part.X, np.arange(len(part.X))
    with blamed_on(part.name):
        values = table.schema.read(X)
        labels, offsets = table.outcome.read(part.y, X.index), table.offsets(X)
    by_row = table.encoder(values, np.float32), _tasks(table, part), labels, part.weights, offsets
    return Training(table, X, rows, *by_row, codes_of(table.schema, values))
