"""An evaluation as the commands give it: existing scores in; text, JSON and predictions out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tutelage._words import quoted
from tutelage.cli.terminal import say, show_table
from tutelage.evaluation import Evaluation
from tutelage.evaluation.baselines import BASELINES
from tutelage.evaluation.findings import readable
from tutelage.evaluation.measures import MEASURES, SCORES
from tutelage.io.options import OutcomeKind
from tutelage.io.outcomes import NUMBER, PROBABILITY, Role, find_class, read_measurements
from tutelage.io.training_set import TrainingSet
from tutelage.io.writing import check_format, with_columns

_SHORT = {"Brier score": "Brier", "average precision": "AP"}
_SCORES = {
    OutcomeKind.CLASSES: PROBABILITY,
    OutcomeKind.NUMBER: NUMBER,
    OutcomeKind.COUNT: Role("an expected count, from 0 up", lambda values: values >= 0),
}


def read_positive(training: TrainingSet, name: str | None) -> Any:
    """The class that `--positive` names."""
    if name is not None and training.outcome != OutcomeKind.CLASSES:
        raise ValueError(
            f"--positive names a class, but {quoted(training.y.name)} is read as a "
            f"{training.outcome}. Leave it out, or give --outcome classes."
        )
    return None if name is None else find_class(name, training.y.unique().tolist())


def read_scores(training: TrainingSet, columns: Sequence[str]) -> dict[str, pd.Series]:
    """The columns that `--compare` names, as baselines."""
    if columns and training.outcome == OutcomeKind.CLASSES and training.y.nunique() > 2:
        raise ValueError(
            f"--compare takes one class's probability, but {quoted(training.y.name)} has "
            f"{training.y.nunique()} classes. In Python, baselines takes a column for each class."
        )
    for name in columns:
        if any(table.find(name) == table.find(str(training.y.name)) for table in training.tables):
            raise ValueError(f"--compare names the label, {quoted(name)}. Name a score's column.")
    role = _SCORES[training.outcome]
    scores = [read_measurements(training.tables, name, role) for name in columns]
    return {score.name: score for score in scores}


def check_room(path: Path, rows: int, model: Any, baselines: Mapping[str, Any]) -> None:
    """Refuse, before any fit, a format that cannot hold every method's predictions."""
    check_format(path, rows * (len(model.gating_rules) + len(BASELINES) + len(baselines)))


def prediction_table(
    result: Evaluation, training: TrainingSet, carried: Sequence[str]
) -> pd.DataFrame:
    """A row for each method and held-out row, with its place in its file and `carried` columns."""
    index, tables = result.labels.index, training.tables
    positions = index.get_level_values("row")
    places = pd.concat(pd.DataFrame({"file": str(t.path), "row": t.cells.index}) for t in tables)
    rows = places.iloc[positions].reset_index(drop=True)
    rows = rows.assign(
        task=index.get_level_values("task"),
        fold=index.get_level_values("fold"),
        label=result.labels.to_numpy(),
    )
    if result.weights is not None and (result.weights != 1).any():
        rows["weight"] = result.weights.to_numpy()
    parts = []
    for method, predicted in result.predictions.items():
        probabilities = result.probabilities.get(method, predicted[[]]).add_prefix("p_")
        added = pd.concat([predicted, probabilities], axis=1).reset_index(drop=True)
        parts.append(pd.concat([rows.assign(method=method), added], axis=1))
    table = pd.concat(parts).drop(columns=[] if tables[1:] else "file")
    own = {name: _cells(training, name).iloc[positions].iloc[table.index] for name in carried}
    return with_columns(table.reset_index(drop=True), {k: v.array for k, v in own.items()})


def _cells(training: TrainingSet, name: str) -> pd.Series:
    """A column as the files hold it. It is empty in a file that lacks it."""
    return pd.concat(
        table.cells[found] if (found := table.find(name)) else pd.Series("", table.cells.index)
        for table in training.tables
    )


def evaluation_record(result: Evaluation) -> dict[str, Any]:
    """An evaluation, for `--json`."""
    return {
        "verdict": result.verdict,
        "winner": result.winner,
        "gating": result.gating,
        "positive": result.pos_label,
        "notes": result.notes,
        "summary": result.summary.reset_index(names="method").to_dict("records"),
        "by_task": result.by_task.reset_index().to_dict("records"),
        "findings": result.findings,
        "outcome": result.outcome,
        "baselines": result.baselines,
        "heterogeneity": result.heterogeneity.reset_index().to_dict("records"),
    }


def show(result: Evaluation) -> None:
    say(*result.findings)
    summary = readable.summary_table(result).rename(columns=_SHORT)
    _show_figures(summary)
    loss = MEASURES[SCORES[result.outcome][0]].name
    say(
        f"The difference is a method's {loss} minus the model's, with each task weighted by its "
        "precision. The scores count every task once."
        + (" AP is average precision." if "AP" in summary else "")
    )
    pooled = readable.pooled_table(result, [result.gating]).drop(columns=["method", "τ"])
    _show_figures(pooled.rename(columns={"statistic": "the model's"}))
    say(*result.notes)


def _show_figures(table: pd.DataFrame) -> None:
    """A column of names, then figures that are already text, aligned right."""
    widths = {name: max(len(name), *map(len, table[name])) for name in table.columns[1:]}
    aligned = table.assign(**{name: table[name].str.rjust(n) for name, n in widths.items()})
    show_table([name.rjust(widths.get(name, 0)) for name in table], aligned.to_numpy())
