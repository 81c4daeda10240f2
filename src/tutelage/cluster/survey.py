"""The first pass over a table in parts: the size of each task, and a sample of the rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage.cluster.parts import Part, blamed_on
from tutelage.cluster.sampling import Sample, Sampler, in_a_tree
from tutelage.cluster.shards import Delayed, computed, later
from tutelage.gp.arrays import Array, require
from tutelage.preprocessing.features.schema import find_task_column
from tutelage.preprocessing.labels import read_labels
from tutelage.preprocessing.training import read_sources
from tutelage.preprocessing.weights import HEAVIEST, LIGHTEST

LABEL = 0  # the label's column in a sample; the names of X's columns are all text


@dataclass(frozen=True)
class Place:
    """A row's label in a message."""

    row: Hashable
    part: str

    def __repr__(self) -> str:
        return f"{self.row!r} of {self.part}"


@dataclass(frozen=True)
class Survey:
    sample: Sample
    sizes: pd.Series  # the rows of each task, by its name
    spans: tuple[tuple[str, ...], ...]  # each part's first and last task, if it has rows
    names: tuple[str, ...]  # of the parts
    label: Hashable

    def as_arguments(self) -> tuple[pd.DataFrame, pd.Series, Array]:
        """The sample as `fit` takes it. Its weights have the mean of the table's."""
        sample = self.sample
        rows = zip(sample.cells.index.tolist(), sample.parts.tolist(), strict=True)
        cells = sample.cells.set_axis([Place(row, self.names[part]) for row, part in rows])
        weights = np.clip(sample.weights * (len(cells) / sample.total), LIGHTEST, HEAVIEST)
        return cells.drop(columns=LABEL), cells[LABEL].rename(self.label), weights


def survey(parts: Sequence[Delayed], task: object, *, has_classes: bool) -> Survey:
    surveyor = _Surveyor(len(parts), task, has_classes)
    surveys = [later(surveyor.of_part, number)(part) for number, part in enumerate(parts)]
    found: Survey = computed([in_a_tree(surveyor.joined, surveys)])[0]
    require(found.sample.total, "X has no rows, or none with any weight.")
    return found


@dataclass(frozen=True)
class _Surveyor:
    parts: int
    task: object
    has_classes: bool

    def of_part(self, number: int, part: Part) -> Survey:
        column = find_task_column(part.X, self.task)
        with blamed_on(part.name):
            ids = read_sources(part.X, column)
            if self.has_classes:
                read_labels(part.y, part.X.index)
        cells = part.X.copy(deep=False)
        cells[LABEL] = part.y.array
        return Survey(
            self._sampler(cells).of_part(number, cells, part.weights),
            pd.Series(np.bincount(ids.codes, minlength=len(ids.names)), ids.names),
            ((ids.names[0], ids.names[-1]) if len(cells) else (),),
            (part.name,),
            part.y.name,
        )

    def joined(self, *surveys: Survey) -> Survey:
        sizes = pd.concat([each.sizes for each in surveys]).groupby(level=0).sum()
        limits.require_at_most(len(sizes), limits.TASKS, "tasks", f"Is {self.task!r} a row id?")
        return Survey(
            self._sampler(surveys[0].sample.cells).joined(*(each.sample for each in surveys)),
            sizes,
            tuple(span for each in surveys for span in each.spans),
            tuple(name for each in surveys for name in each.names),
            surveys[0].label,
        )

    def _sampler(self, cells: pd.DataFrame) -> Sampler:
        task = find_task_column(cells.drop(columns=LABEL), self.task)
        classes: dict[Hashable, int] = {LABEL: limits.CLASSES} if self.has_classes else {}
        return Sampler(self.parts, {task: limits.TASKS, **classes})
