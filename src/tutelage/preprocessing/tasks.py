"""Task ids, the batches of rows that are read together, and the ids of a task's cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage._words import listed, quoted, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.mixture.draws import draw_counts
from tutelage.parsing.values import as_text, kind_of, refuse_cells, text_codes

NO_ID = -1
ONLY_TASK = "all"  # the one task of a model with no task column

MOST_LEVELS = 3
SEPARATOR = " / "  # between the ids of a nested task's path

TaskColumns = str | int | Sequence[str | int] | None  # as an estimator is given them

NO_CASE = 0  # the digest of a row that came with no id


@dataclass(frozen=True)
class TaskIds:
    """Each row's position in `names`, or NO_ID."""

    codes: Indices
    names: tuple[str, ...]

    def by_row(self) -> NDArray[np.object_]:
        """Each row's task, or None."""
        return np.array([*self.names, None], dtype=object)[self.codes]

    def groups(self) -> list[tuple[str | None, Indices]]:
        """Each task with the positions of its rows; those with no id come last, under None."""
        if len(self.names) == 1 and NO_ID not in self.codes:
            return [(self.names[0], np.arange(len(self.codes)))] if len(self.codes) else []
        rows = pd.Series(self.codes).groupby(self.codes).indices
        names = [*enumerate(self.names), (NO_ID, None)]
        return [(name, rows[code]) for code, name in names if code in rows]


@dataclass(frozen=True)
class Batch:
    """The encoded rows of one task in one call."""

    task: str | None  # None for rows with no id, each of which is read alone
    source: int | None  # the task's position among those seen in `fit`, if it was
    inputs: Array
    offsets: Array  # added to each row's latent value, as a log exposure is
    parent: str | None = None  # of nested rows with no id: the path of the group that they do name
    marks: Array | None = None  # (rows, inputs): of any that are in doubt, and else zero
    # The indicators of a gap in the columns that its source seldom measured at `fit`.
    usual_gaps: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    @property
    def path(self) -> str | None:
        return self.task or self.parent

    @property
    def marked(self) -> Array:
        """The inputs, with its mark in place of the value that stands for each one in doubt."""
        return self.inputs if self.marks is None else np.where(self.marks, self.marks, self.inputs)

    def __getitem__(self, rows: Indices) -> "Batch":
        marks = None if self.marks is None else self.marks[rows]
        return replace(self, inputs=self.inputs[rows], offsets=self.offsets[rows], marks=marks)


Groups = list[tuple[Indices, Batch]]  # each batch, after the positions of its rows


def by_draws(groups: Groups) -> Groups:
    """With each batch's rows that take equally many draws together, as they are predicted so."""

    def ordered(rows: Indices, batch: Batch) -> tuple[Indices, Batch]:
        if batch.marks is None:
            return rows, batch
        order = np.argsort(draw_counts(batch.marks), kind="stable")
        return rows[order], batch[order]

    return [ordered(*group) for group in groups]


def levels_of(task: Any) -> tuple[Any, ...]:
    """The columns that an argument `task` gives, outermost first."""
    is_list = isinstance(task, list | tuple | np.ndarray | pd.Index)
    levels = () if task is None else tuple(task) if is_list else (task,)
    require(
        len(levels) <= MOST_LEVELS,
        f"Tasks can be nested in at most {MOST_LEVELS} levels, but {len(levels)} columns were "
        f"given: {listed(levels)}. Leave an outer one as an ordinary column.",
    )
    return levels


def joined_path(ids: Sequence[str]) -> str:
    """A slash that is a word of an id is doubled, so that no two paths read the same."""
    return SEPARATOR.join(re.sub(r"(?<![^ ])/+(?![^ ])", r"/\g<0>", each) for each in ids)


def split_path(path: str, levels: int) -> list[str]:
    """The id at each level."""
    if levels == 1:
        return [path]
    return [re.sub(r"(?<![^ ])/(/+)(?![^ ])", r"\1", each) for each in path.split(SEPARATOR)]


def lineage(path: str | None) -> list[str]:
    """The paths of a nested task's outermost parent, of the next, and so on down to its own."""
    ids = path.split(SEPARATOR) if path else []
    return [SEPARATOR.join(ids[: depth + 1]) for depth in range(len(ids))]


def read_task_ids(frame: pd.DataFrame, columns: str | Sequence[str] | None) -> TaskIds:
    """Ids as trimmed text, in natural order (2 before 10). A nested task's is its whole path."""
    if not (levels := levels_of(columns)):
        return TaskIds(np.zeros(len(frame), dtype=np.intp), (ONLY_TASK,))
    return read_paths(frame, levels)[-1] if levels[1:] else _read_level(frame[levels[0]])


def read_paths(frame: pd.DataFrame, levels: Sequence[str]) -> list[TaskIds]:
    """For each level, the path down to it. A row may leave its inner levels empty."""
    paths = [TaskIds(np.zeros(len(frame), dtype=np.intp), ("",))]
    for depth, level in enumerate(levels):
        outer, own = paths[-1], _read_level(frame[level])
        if (orphans := (outer.codes == NO_ID) & (own.codes != NO_ID)).any():
            raise ValueError(
                f"Column {levels[depth - 1]!r} is empty in rows "
                f"{listed(frame.index[orphans].tolist())}, which have an id in {level!r}. A task "
                "is its whole path: fill it in. A name that fit never saw stands for a new group."
            )
        width = max(len(own.names), 1)
        pairs = np.where(own.codes == NO_ID, NO_ID, outer.codes * width + own.codes)
        distinct = np.unique(pairs[pairs != NO_ID])
        names = [
            outer.names[above] + SEPARATOR * bool(depth) + joined_path([own.names[code]])
            for above, code in zip(*np.divmod(distinct, width), strict=True)
        ]
        codes = np.where(pairs == NO_ID, NO_ID, np.searchsorted(distinct, pairs))
        paths.append(TaskIds(codes, tuple(names)))
    return paths[1:]


def _read_level(cells: pd.Series) -> TaskIds:
    if len(cells) == 1 and isinstance(only := cells.array[0], str | Integral):  # as when serving
        names = tuple(filter(None, [as_text(only)]))
        return TaskIds(np.array([0 if names else NO_ID], dtype=np.intp), names)
    if kind_of(cells) == "number" and cells.dtype.kind not in "ium":
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        refuse_cells(
            cells,
            np.isinf(numbers) | (numbers > np.floor(numbers)),
            "which is no task id. Ids are text or whole numbers; in a pipeline, pass the task "
            "column through unscaled",
        )
    codes, texts = text_codes(cells)
    order = sorted(range(len(texts)), key=lambda code: _natural(texts[code]))
    return TaskIds(np.append(np.argsort(order), NO_ID)[codes], tuple(texts[code] for code in order))


def _natural(text: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text


def read_case_ids(ids: Any, rows: pd.Index, tasks: list[Indices]) -> Indices:
    """A digest of each row's id, which is all that a model keeps of it.

    `tasks` holds the positions of each task's rows, among which no id may come twice.
    """
    cells = np.asarray(ids, dtype=object)
    require(
        cells.shape == (len(rows),),
        f"ids must hold one id for each of the {len(rows):,} rows of X, as a list or a column "
        f"does, but its shape is {cells.shape}.",
    )
    texts = ["" if gap else as_text(cell) for cell, gap in zip(cells, pd.isna(cells), strict=True)]
    if not all(texts):
        empty = rows[[not text for text in texts]].tolist()
        raise ValueError(f"The id is empty in rows {listed(empty)}. Give every case its own id.")
    digests = np.array([case_digest(text) for text in texts], dtype=np.int64)
    for own in tasks:
        values, counts = np.unique(digests[own], return_counts=True)
        if len(values) < len(own):
            twice = own[digests[own] == values[counts.argmax()]]
            raise ValueError(
                f"The id {quoted(texts[twice[0]])} is repeated in rows "
                f"{listed(rows[twice].tolist())}, which are of one task. Keep one of them."
            )
    return digests


def case_digest(text: str) -> int:
    """From 1 to 2^63 − 1. Among a million ids, two share one with a chance of 5 in 10^8."""
    hashed = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(hashed) >> 1 or 1
