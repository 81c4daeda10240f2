"""An evaluation as the commands give it: existing scores in; text, JSON and predictions out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tutelage._words import quoted
from tutelage.cli.output import say, show_json, show_table, write_page
from tutelage.evaluation import Evaluation
from tutelage.evaluation.tables import pooled_table, summary_table
from tutelage.io import OutcomeKind
from tutelage.io.features import learn_column
from tutelage.io.numbers import check_unit
from tutelage.io.outcomes import NUMBER, PROBABILITY, Labels, Role, find_class, learn_measurements
from tutelage.io.rows import refuse_rows
from tutelage.io.table import Parsed, Table, parts_of
from tutelage.io.training_set import TrainingSet
from tutelage.io.writing import check_format, with_columns
from tutelage.preprocessing.columns import Column

MOST_OTHER_METHODS = 5  # the pooled ones, and the model with each row alone
_SHORT = {"Brier score": "Brier", "average precision": "AP"}
_SCORES = {
    OutcomeKind.CLASSES: PROBABILITY,
    OutcomeKind.NUMBER: NUMBER,
    OutcomeKind.TIME: PROBABILITY,
    OutcomeKind.COUNT: Role("an expected count, from 0 up", lambda values: values >= 0),
}


class Label(NamedTuple):
    """The label's column, against which `--positive` and `--compare` are read."""

    name: str
    outcome: OutcomeKind
    classes: Sequence[Any]  # or causes; none for a number
    written: Column | None  # a number's unit

    @classmethod
    def of(cls, name: str, labels: Labels) -> "Label":
        if labels.outcome == OutcomeKind.TIME:
            return cls(name, labels.outcome, labels.classes, None)
        classes = [] if labels.classes is None else labels.classes.tolist()
        return cls(name, labels.outcome, classes, next(iter(labels.measurements), None))

    def read_positive(self, typed: str | None) -> Any:
        if typed is not None and not self.classes:
            raise ValueError(
                f"--positive names a class, but {quoted(self.name)} is read as a {self.outcome}. "
                "Leave it out, or learn classes with --outcome classes."
            )
        return None if typed is None else find_class(typed, self.classes)

    def read_scores(self, tables: Sequence[Table], columns: Sequence[str]) -> dict[str, pd.Series]:
        """The columns that `--compare` names, as baselines."""
        if columns and self.outcome == OutcomeKind.CLASSES and len(self.classes) > 2:
            raise ValueError(
                f"--compare takes one class's probability, but {quoted(self.name)} has "
                f"{len(self.classes)} classes. In Python, baselines takes a column for each class."
            )
        scores = [pd.concat(self._read_score(table, name) for table in tables) for name in columns]
        names = (tables[0].require(name) for name in columns)
        return dict(zip(names, scores, strict=True))

    def _read_score(self, table: Table, name: str) -> pd.Series:
        if (found := table.require(name)) == table.find(self.name):
            raise ValueError(f"--compare names the label, {quoted(name)}. Name a score's column.")
        values, written = learn_measurements([table], name, _SCORES[self.outcome])
        if self.written:
            parsed = Parsed(values.to_numpy(), written.notation)
            check_unit(table, found, parsed, self.written, f"in the label {quoted(self.name)}")
        return values


def read_order(training: TrainingSet, name: str | None) -> pd.Series | None:
    """The column that --order-by names, which may also be a feature, a task's or ignored."""
    if name is None:
        return None
    values, column = learn_column(parts_of(training.tables, name))
    cells = pd.Series(values, name=column.name)
    refuse_rows(
        training.tables, name, cells.isna(), "is empty, but every row needs its place in time."
    )
    return cells


def check_room(path: Path, rows: int, model: Any, supplied: int) -> None:
    """Refuse, before any fit, a format that cannot hold every method's predictions."""
    check_format(path, rows * (len(model.gating_rules) + MOST_OTHER_METHODS + supplied))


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
    )
    if training.outcome == OutcomeKind.TIME:
        rows["time"] = [cell.time for cell in result.labels]
        rows["event"] = [cell.cause or training.labels.censored for cell in result.labels]
    else:
        rows["label"] = result.labels.to_numpy()
    if (result.weights != 1).any():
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
        "hold_out": result.hold_out,
        "by_level": {k: v.reset_index().to_dict("records") for k, v in result.by_level.items()},
    }


def present(
    result: Evaluation, name: str, report: Path | None, written: Path | None, *, as_json: bool
) -> None:
    """Write any report, and print the result. `written` is another file of the command's."""
    if report:
        from tutelage.report.evaluation import evaluation_page

        write_page(evaluation_page(result, name=name), report)
    if as_json:
        show_json(evaluation_record(result))
        return
    say(*result.findings)
    if result.study.is_scored:
        _show_tables(result)
    say(*result.notes, *(f"Wrote {path}" for path in (written, report) if path))


def _show_tables(result: Evaluation) -> None:
    summary = summary_table(result.study).rename(columns=_SHORT)
    _show_figures(summary)
    loss, unit = result.study.outcome.scores[0].name, result.study.design.unit
    difference = (
        f"The difference is a method's {loss} minus the model's, with each "
        f"{result.study.pooled_unit} weighted by its precision. "
    )
    say(
        (difference if "difference" in summary else "")
        + f"The scores count every {unit} once."
        + (" AP is average precision." if "AP" in summary else "")
    )
    pooled = pooled_table(result.study, [result.gating]).drop(columns=["method", "τ"])
    _show_figures(pooled.rename(columns={"statistic": "the model's"}))


def _show_figures(table: pd.DataFrame) -> None:
    """A column of names, then figures that are already text, aligned right."""
    widths = {name: max(len(name), *map(len, table[name])) for name in table.columns[1:]}
    aligned = table.assign(**{name: table[name].str.rjust(n) for name, n in widths.items()})
    show_table([name.rjust(widths.get(name, 0)) for name in table], aligned.to_numpy())
