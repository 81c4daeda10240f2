"""What a study says, in three plain sentences and some notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tutelage._words import counted, quoted
from tutelage.evaluation.measures import INTERVAL, span
from tutelage.evaluation.outcomes.base import CLOSE
from tutelage.evaluation.statistics.groups import ratio
from tutelage.evaluation.statistics.pooling import CONFIDENCE
from tutelage.evaluation.tables import Study

FEWEST_TASKS = 5
FULL_TASK = 10  # rows. A smaller task counts in part towards FEWEST_TASKS.
MOST_NAMED = 5


@dataclass(frozen=True)
class Findings:
    study: Study

    def verdict(self) -> tuple[str | None, str]:
        """The winning method, if there is one, and the sentence that says why.

        The model wins only if its interval against every baseline excludes zero. A baseline need
        only beat the model.
        """
        study, tasks = self.study, len(self.study.tasks)
        leader, rival = self._contest(study.named("pooled"))
        comparison = self._comparison(rival, f"{rival}, a method that ignores the tasks")
        if not self._enough_tasks:
            small = f" of {FULL_TASK} rows or more" if tasks >= FEWEST_TASKS else ""
            return None, (
                "There are too few tasks to tell whether the model beats pooling, as that takes "
                f"{FEWEST_TASKS}{small}: over the {tasks:,} held out, {comparison}."
            )
        if leader is None:
            finding = "There is no clear winner between the model and pooling"
        elif leader == rival:
            finding = f"Pooling is better here, as {rival} beats the model"
        else:
            finding = "The model beats every pooled baseline"
            comparison = self._comparison(rival, f"{rival}, the best method that ignores the tasks")
        sentence = f"{finding} over {counted(tasks, 'held-out task')}: {comparison}"
        if study.named("supplied"):
            sentence += f"; {self._against_supplied()}"
        return self._contest(study.named("pooled", "supplied"))[0], f"{sentence}."

    def on_average(self) -> str:
        """Whether the model is right on average."""
        outcome, tallies = self.study.outcome, self.study.tallies_of(self.study.model)
        bias, spec = outcome.bias, self.study.spec(outcome.bias)
        estimate, low, high = self._pooled.loc[bias.key, ["estimate", "low", "high"]]
        if low > bias.ideal or high < bias.ideal:
            finding = f"are too {'low' if low > bias.ideal else 'high'} on average"
        elif np.maximum(bias.ideal - low, high - bias.ideal) <= outcome.tolerance(tallies):
            finding = "are right on average"
        else:
            finding = "are not clearly too high or too low on average"
        totals = outcome.totals(*(tallies[key].sum() for key in ("observed", "expected", "weight")))
        figures = f"{bias.name} is {estimate:{spec}}{_interval(span(low, high, spec))}"
        average = f"in the average task, {figures}; " if np.isfinite(estimate) else ""
        return f"{outcome.subject} {finding}: {average}in all, {totals}."

    def at_new_task(self) -> str:
        """The prediction intervals of the model's statistics."""
        ranges = [
            f"{statistic.name} from {ends}"
            for statistic in self.study.outcome.statistics
            for row in [self._pooled.loc[statistic.key]]
            if (ends := span(row["new_low"], row["new_high"], self.study.spec(statistic)))
        ]
        if not ranges:
            return (
                "No range can be given for a new task: that takes three tasks in which the "
                "statistics can be measured."
            )
        most = self._pooled["tasks"].max()
        rough = f", which {most} tasks leave wide" if most < FEWEST_TASKS else ""
        intervals = f"{CONFIDENCE:.0%} prediction interval{'s' if ranges[1:] else ''}"
        joined = " and ".join(filter(None, [", ".join(ranges[:-1]), ranges[-1]]))
        return f"At a new task, expect {joined} ({intervals}{rough})."

    def notes(self) -> Iterator[str]:
        """What a reader of the scores should know about the data and the method behind them."""
        study, tasks = self.study, self.study.tasks
        yield from study.outcome.notes(study.tallies_of(study.model))
        yield from study.remarks
        if not np.allclose(tasks["weight"], tasks["rows"]):
            yield (
                "A weight of k counts as k rows, so the intervals are those of "
                f"{counted(round(tasks['weight'].sum()), 'row')}. Scale sampling weights to a mean "
                "of one."
            )
        missing = {s.name: self._pooled.loc[s.key, "missing"] for s in study.outcome.statistics}
        if counts := ", ".join(f"{n:,} for {name}" for name, n in missing.items() if n):
            yield (
                f"Of {counted(len(tasks), 'task')}, the pooled statistics leave out {counts}. Such "
                f"a task has {study.outcome.why_missing}."
            )
        yield from self._miscalibrated()
        if self._enough_tasks and (rules := study.named("gating")):
            leader, rule = self._contest(rules)
            if leader == rule:
                yield (
                    f"The gating rule {rule!r} beats the model's own, {study.model!r}: "
                    f"{self._comparison(rule, repr(rule))}. It was picked on these same tasks, so "
                    "expect a smaller gain on others."
                )

    @property
    def _pooled(self) -> pd.DataFrame:
        return self.study.heterogeneity.loc[self.study.model]

    @property
    def _enough_tasks(self) -> bool:
        sizes = self.study.tasks["weight"]
        return bool(sizes.clip(upper=FULL_TASK).sum() >= FEWEST_TASKS * FULL_TASK)

    def _contest(self, rivals: Sequence[str]) -> tuple[str | None, str]:
        """The clear leader among the model and these rivals, and the rival that decides it."""
        rows = self.study.summary.loc[list(rivals)].sort_values("difference", kind="stable")
        ahead = rows.index[rows["difference_high"] < 0]
        unbeaten = rows.index[~(rows["difference_low"] > 0)]
        if len(ahead):
            return ahead[0], ahead[0]
        return (None, unbeaten[0]) if len(unbeaten) else (self.study.model, rows.index[0])

    def _against_supplied(self) -> str:
        leader, rival = self._contest(supplied := self.study.named("supplied"))
        name = quoted(rival)
        if leader is None:
            finding = f"neither the model nor {name} is clearly better"
        elif leader == rival:
            finding = f"{name} beats the model"
        else:
            finding = f"the model beats {name}{' and your other baselines' if supplied[1:] else ''}"
        return f"{finding}: {self._comparison(rival, name)}"

    def _comparison(self, rival: str, called: str) -> str:
        """The pooled difference, as a share of the rival's mean loss."""
        row, loss = self.study.summary.loc[rival], self.study.outcome.scores[0]
        differences = row[["difference", "difference_low", "difference_high"]].to_numpy(float)
        shares = np.minimum(ratio(differences, row[loss.key]), 1)
        error = f"the model's error ({loss.name}) is"
        if np.isnan(shares[0]):
            return f"{error} {self.study.summary.iloc[0, 0]:{self.study.spec(loss)}}"
        share, *ends = (f"{_percent(abs(s))} {'higher' if s < 0 else 'lower'}" for s in shares)
        interval = (
            "" if np.isnan(shares).any() else " to ".join(ends[:: -1 if shares[0] < 0 else 1])
        )
        return f"{error} {share} than that of {called}{_interval(interval)}"

    def _miscalibrated(self) -> Iterator[str]:
        """Name the tasks whose whole interval for observed over expected is far from one."""
        own = self.study.by_task.xs(self.study.model, level="method")
        if (key := "observed_expected") not in own:
            return
        far = (own[f"{key}_low"] > 1 + CLOSE) | (own[f"{key}_high"] < 1 - CLOSE)
        ratios = own[far].sort_values("weight", ascending=False)[key]
        if len(ratios):
            shown = ", ".join(f"{quoted(t)} ({r:.2f})" for t, r in ratios.head(MOST_NAMED).items())
            more = f" and {len(ratios) - MOST_NAMED:,} more" if len(ratios) > MOST_NAMED else ""
            yield (
                f"Observed over expected is clearly more than {CLOSE:.0%} from 1 in "
                f"{counted(len(ratios), 'task')}: {shown}{more}."
            )


def _percent(share: float) -> str:
    return f"{share:,.{0 if share >= 0.1 else 1 if share >= 0.001 else 2}%}"


def _interval(ends: str) -> str:
    return f" ({INTERVAL} {ends})" if ends else ""
