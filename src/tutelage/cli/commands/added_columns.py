"""The columns that `predict` adds to each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tutelage._words import NO_ID_NAME, listed, notice, quoted
from tutelage.cli.models import outcome_of, require_ability, shown_classes
from tutelage.io.options import OutcomeKind

if TYPE_CHECKING:
    import pandas as pd

    from tutelage.io.rows import Rows

REASONS = 3


@dataclass(frozen=True)
class Wanted:
    """What the flags ask for. The positive class is a position among the model's classes."""

    coverage: float = 0.9
    intervals: bool = False
    explain: bool = False
    threshold: float | None = None
    positive: int | None = None
    times: Sequence[float] = ()

    def check(self, model: Any) -> None:
        if self.times and outcome_of(model) != OutcomeKind.TIME:
            raise ValueError("--at is for a model of the time to an event. Leave it out.")
        if self.intervals:
            require_ability(model, "explain", "--intervals")
        if self.explain:
            require_ability(model, "explain", "--explain")
        if self.positive is not None and self.threshold is None and not self.explain:
            raise ValueError("--positive goes with --threshold or --explain. Give one of them.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"--threshold must lie from 0 to 1, not {self.threshold}.")
        if self.threshold is None or self.positive is not None:
            return
        classes = _classes(model, "--threshold")
        if len(classes) > 2:
            raise ValueError(f"Say which class --threshold is for: --positive {listed(classes)}.")
        notice(f"--threshold is for {quoted(classes[1])}. --positive names the other class.")


def find_class(model: Any, text: str | None) -> int | None:
    """The position of the class that `--positive` spells."""
    from tutelage.parsing.text import match

    if text is None:
        return None
    classes = _classes(model, "--positive")
    if not (found := match([text], classes, by_value=True)):
        raise ValueError(f"--positive must be one of {listed(classes)}, not {quoted(text)}.")
    return classes.index(found[text])


def predictions(model: Any, X: "pd.DataFrame", wanted: Wanted | None = None) -> dict[str, Any]:
    wanted = wanted or Wanted()
    if (outcome := outcome_of(model)) == OutcomeKind.TIME:
        return _risks(model, X, wanted)
    if outcome != OutcomeKind.CLASSES:
        ends = model.predict_interval(X, wanted.coverage)
        lower, upper = ends.astype(int if outcome == OutcomeKind.COUNT else float).T
        return {"prediction": model.predict(X), "lower": lower, "upper": upper}
    probabilities = model.predict_proba(X)
    added = {"prediction": model.classes_[_decided(probabilities, wanted)]}
    ends = model.predict_proba_interval(X, wanted.coverage) if wanted.intervals else None
    for name in shown_classes(model):
        k = list(model.classes_).index(name)
        added[f"p_{name}"] = probabilities[:, k]
        if ends is not None:
            added[f"low_{name}"], added[f"high_{name}"] = ends[:, k].T
    return added


def _risks(model: Any, X: "pd.DataFrame", wanted: Wanted) -> dict[str, Any]:
    """Of any event and, where causes compete, of each."""
    times, added = list(wanted.times or [model.horizon_]), {}
    for cause in (None, *(model.causes_ if len(model.causes_) > 1 else ())):
        risks = model.predict_risk(X, times, cause=cause)
        if wanted.intervals:
            ends = model.predict_risk_interval(X, times, wanted.coverage, cause=cause)
        for k, time in enumerate(times):
            name = f"{time:.10g}" if cause is None else f"{cause}_{time:.10g}"
            added[f"risk_{name}"] = risks[:, k]
            if wanted.intervals:
                added[f"low_{name}"], added[f"high_{name}"] = ends[:, k].T
    return added


def reasons(model: Any, rows: "Rows", predicted: Any, positive: int | None) -> dict[str, Any]:
    """Each row's weightiest columns, its task among them, with the cell and what it adds."""
    import numpy as np

    label = None
    if outcome_of(model) == OutcomeKind.CLASSES:
        label = predicted if positive is None else model.classes_[positive]
        of = "each row's predicted class" if positive is None else quoted(str(label))
        notice(f"A reason's effect is on the log odds of {of}.")
    elif outcome_of(model) == OutcomeKind.TIME:
        notice(f"A reason's effect is on the log odds of any event by {model.horizon_:g}.")
    names = [*(column.name for column in rows.schema.columns), *rows.schema.levels]
    effects = model.explain(rows.X, label=label).to_numpy()[:, : len(names)]
    weightiest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :REASONS]
    texts = np.empty(weightiest.shape, dtype=object)
    for column in np.unique(weightiest):
        at = np.nonzero(weightiest == column)
        texts[at] = _cells(rows, names[column]).to_numpy(object)[at[0]]
    added = {}
    for rank, columns in enumerate(weightiest.T):
        added[f"reason_{rank + 1}"] = texts[:, rank]
        added[f"effect_{rank + 1}"] = effects[np.arange(len(effects)), columns]
    return added


def _cells(rows: "Rows", name: str) -> "pd.Series":
    from tutelage.io.table import joined_text

    if name in rows.schema.levels:
        return f"{rows.levels[rows.schema.levels.index(name)]} = " + rows.X[name].fillna(NO_ID_NAME)
    cells = joined_text([(table, table.require(name)) for table in rows.tables])
    return (f"{name} = " + cells).mask(cells == "", f"{name} is empty")


def _decided(probabilities: Any, wanted: Wanted) -> Any:
    """The positive class from the threshold up, and otherwise the most probable of the rest."""
    if wanted.threshold is None:
        return probabilities.argmax(axis=1)
    positive = 1 if wanted.positive is None else wanted.positive
    scores = probabilities.copy()
    scores[:, positive] = 3.0 * (probabilities[:, positive] >= wanted.threshold) - 1
    return scores.argmax(axis=1)


def _classes(model: Any, flag: str) -> list[str]:
    if (outcome := outcome_of(model)) != OutcomeKind.CLASSES:
        raise ValueError(f"{flag} is for classes, but this model predicts a {outcome}.")
    return [str(name) for name in model.classes_]
