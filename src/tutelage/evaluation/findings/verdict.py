"""The findings of an evaluation, in three plain sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tutelage._words import counted, quoted
from tutelage.evaluation.findings.tables import Tables
from tutelage.evaluation.measures import MEASURES, SCORES, STATISTICS, number_format, span
from tutelage.evaluation.rows import Outcome
from tutelage.evaluation.statistics.estimates import CONFIDENCE
from tutelage.evaluation.statistics.pooling import overall_ratio

FEWEST_TASKS = 5
FULL_TASK = 10  # rows. A smaller task counts in part towards FEWEST_TASKS.
FEW_EVENTS = 50  # in the average task
# An interval this near the ideal shows that predictions are right on average: a share of what was
# expected, or for numbers of the outcome's standard deviation.
CLOSE = 0.1
INTERVAL = f"{CONFIDENCE:.0%} interval"


@dataclass(frozen=True)
class Findings:
    """What the tables say. Their first method is the model."""

    tables: Tables
    outcome: Outcome
    pooled: Sequence[str]
    supplied: Sequence[str]

    def verdict(self) -> tuple[str | None, str]:
        """The winning method, if there is one, and the sentence that says why.

        The model wins only if its interval against every baseline excludes zero. A baseline need
        only beat the model.
        """
        if not self._enough_tasks:
            return None, self._too_few()
        held_out = f"over {counted(len(self._own), 'held-out task')}"
        leader, rival = self._contest(self.pooled)
        if leader is None:
            sentence = f"There is no clear winner between the model and pooling {held_out}"
        elif leader == self._model:
            sentence = f"The model beats every pooled baseline {held_out}"
        else:
            sentence = f"Pooling is better here, as {leader} beats the model {held_out}"
        sentence += f": {self._difference(rival)}{self._against_supplied()}."
        return self._contest([*self.pooled, *self.supplied])[0], sentence

    def on_average(self, deviation: float) -> str:
        """Whether the model is right on average. `deviation` is the outcome's standard one."""
        is_number = self.outcome.kind == "number"
        (low, high), evidence = self._mean_error() if is_number else self._observed_expected()
        ideal, close = (0, CLOSE * deviation) if is_number else (1, CLOSE)
        if low > ideal or high < ideal:
            finding = f"are too {'low' if low > ideal else 'high'} on average"
        elif np.maximum(ideal - low, high - ideal) <= close:
            finding = "are right on average"
        else:
            finding = "are not clearly too high or too low on average"
        if self.outcome.kind == "classes" and self.outcome.positive is None:
            return f"The probabilities of the model's predicted classes {finding}: {evidence}."
        return f"The model's predictions {finding}: {evidence}."

    def at_new_task(self) -> str:
        """The prediction intervals of the model's statistics."""
        pooled = self.tables.heterogeneity.loc[self._model].loc[list(STATISTICS[self.outcome.kind])]
        ranges = [
            f"{MEASURES[name].name} from {span(row.new_low, row.new_high, self._format(name))}"
            for name, row in pooled.dropna(subset="new_low").iterrows()
        ]
        if not ranges:
            return (
                "No range can be given for a new task: that takes three held-out tasks in which "
                "the statistics can be measured."
            )
        most = pooled["tasks"].max()
        rough = f", which {most} tasks leave wide" if most < FEWEST_TASKS else ""
        if has_few_events(self._own):
            rough += ", and only rough as the tasks are small"
        intervals = f"{CONFIDENCE:.0%} prediction interval{'s' if ranges[1:] else ''}"
        return f"At a new task, expect {_joined(ranges)} ({intervals}{rough})."

    def better_rule(self) -> list[str]:
        """A note on the gating rule that clearly beats the model's own, if one does."""
        rules = self.tables.summary.index.drop([self._model, *self.pooled, *self.supplied])
        leader, rival = self._contest(rules)
        if not self._enough_tasks or leader != rival:
            return []
        return [
            f"The gating rule {rival!r} beats the model's own, {self._model!r}: "
            f"{self._difference(rival)}. It was picked on these same tasks, so expect a smaller "
            "gain on others."
        ]

    @property
    def _model(self) -> str:
        return str(self.tables.summary.index[0])

    @property
    def _own(self) -> pd.DataFrame:
        return self.tables.by_task.xs(self._model, level="method")

    @property
    def _enough_tasks(self) -> bool:
        return bool(self._own["weight"].clip(upper=FULL_TASK).sum() >= FEWEST_TASKS * FULL_TASK)

    def _contest(self, rivals: Sequence[str]) -> tuple[str | None, str]:
        """The clear leader among the model and these rivals, and the rival that decides it."""
        rows = self.tables.summary.loc[list(rivals)]
        rows = rows.sort_values("weighted_difference", kind="stable")
        ahead = rows.index[rows["weighted_difference_high"] < 0]
        unbeaten = rows.index[~(rows["weighted_difference_low"] > 0)]
        if len(ahead):
            return ahead[0], ahead[0]
        return (None, unbeaten[0]) if len(unbeaten) else (self._model, rows.index[0])

    def _too_few(self) -> str:
        tasks = len(self._own)
        small = f" of {FULL_TASK} rows or more" if tasks >= FEWEST_TASKS else ""
        closest = self.tables.summary.loc[list(self.pooled), "weighted_difference"].idxmin()
        return (
            f"There are too few tasks to tell whether the model beats pooling, as that takes "
            f"{FEWEST_TASKS}{small}: over the {tasks:,} held out, {self._difference(closest)}."
        )

    def _against_supplied(self) -> str:
        if not self.supplied:
            return ""
        leader, rival = self._contest(self.supplied)
        if leader is None:
            finding = f"neither the model nor {quoted(rival)} is clearly better"
        elif leader == rival:
            finding = f"{quoted(rival)} beats the model"
        else:
            others = " and your other baselines" if self.supplied[1:] else ""
            finding = f"the model beats {quoted(rival)}{others}"
        return f"; {finding}, with a difference of {self._figures(rival)}"

    def _difference(self, rival: str) -> str:
        loss = MEASURES[SCORES[self.outcome.kind][0]].name
        return f"the difference in {loss}, {rival} minus the model, is {self._figures(rival)}"

    def _mean_error(self) -> tuple[Sequence[float], str]:
        ends = self._pooled(self._model, "mean_error")[1:]
        figures = self._figures(self._model, "mean_error")
        return ends, f"in the average task, the outcome minus its prediction is {figures}"

    def _observed_expected(self) -> tuple[Sequence[float], str]:
        """The interval to judge by, and the figures. Small tasks would bias the pooled ones."""
        name, spec = "observed_expected", self._format("observed_expected")
        observed, expected = self._own[["observed", "expected"]].to_numpy().T
        overall, low, high = overall_ratio(observed, expected)
        totals = f"{self._observed(observed.sum())} where it expected {expected.sum():,.0f}"
        ends = self._pooled(self._model, name)[1:]
        if has_few_events(self._own) or np.isnan(ends).any():
            ratio = f", a ratio of {overall:{spec}}" if np.isfinite(overall) else ""
            return (low, high), f"over all tasks, {totals}{ratio}{_interval(low, high, spec)}"
        figures = self._figures(self._model, name)
        in_all = "in all" if ends[0] <= overall <= ends[1] else "but in all, led by large tasks"
        return ends, f"in the average task, observed over expected is {figures}; {in_all}, {totals}"

    def _pooled(self, method: str, statistic: str) -> list[float]:
        return list(
            self.tables.heterogeneity.loc[method].loc[statistic, ["estimate", "low", "high"]]
        )

    def _figures(self, method: str, statistic: str = "difference") -> str:
        (estimate, low, high), spec = self._pooled(method, statistic), self._format(statistic)
        return f"{estimate:{spec}}{_interval(low, high, spec)}"

    def _format(self, measure: str) -> str:
        return number_format(measure, self.tables.summary.iloc[0, 0])

    def _observed(self, total: float) -> str:
        if self.outcome.kind == "count":
            return f"the counts came to {total:,.0f}"
        if self.outcome.positive is None:
            return f"{counted(round(total), 'row')} had the predicted class"
        positive = quoted(self.outcome.classes[self.outcome.positive])
        return f"{counted(round(total), 'row')} had class {positive}"


def has_few_events(own: pd.DataFrame) -> bool:
    """Whether one method's rows of `by_task` are of tasks small enough to bias a pooled ratio.

    A task's weight grows with its events, which raises the log of the pool by about one over
    twice the events in a task.
    """
    return "observed" in own and bool(own["observed"].mean() < FEW_EVENTS)


def _interval(low: float, high: float, spec: str) -> str:
    ends = span(low, high, spec)
    return f" ({INTERVAL} {ends})" if ends else ""


def _joined(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
