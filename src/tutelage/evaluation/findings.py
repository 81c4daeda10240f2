"""What a study says, in three plain findings and some notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tutelage._words import counted, listed, quoted
from tutelage.evaluation.measures import INTERVAL, Statistic, Tallies, span
from tutelage.evaluation.outcomes.base import CLOSE
from tutelage.evaluation.statistics import Groups, ratio
from tutelage.evaluation.statistics.pooling import CONFIDENCE
from tutelage.evaluation.tables import FEWEST_ROWS, Study
from tutelage.gp.arrays import Array

FEWEST_TASKS = 5
FULL_TASK = 10  # rows. A smaller task counts in part towards FEWEST_TASKS.
MOST_NAMED = 5
_TOO_FEW = f"figures of under {FEWEST_ROWS} rows would give away their outcomes"


@dataclass(frozen=True)
class Findings:
    study: Study

    def verdict(self) -> tuple[str | None, str]:
        """The winning method, if there is one, and the sentence that says why.

        The model wins only if its interval against every baseline excludes zero. A baseline need
        only beat the model.
        """
        study = self.study
        pooled, supplied = study.named("pooled"), study.named("supplied")
        extent = f"Over {counted(len(study.tasks), self._unit)} and {counted(self._rows, 'row')}"
        if not study.is_scored:
            return None, f"Nothing is scored, as {_TOO_FEW}."
        if not pooled and not supplied:
            return None, f"{extent}, {self._alone()}."
        if pooled and not self._enough_tasks:
            return None, self._too_few_tasks()
        winner, (leader, rival) = (
            self._contest(pooled + supplied)[0],
            self._contest(pooled or supplied),
        )
        if leader == study.model and self._far_off:
            comparison = self._comparison(rival, rival)
            sentence = f"{self._far_off}, as {self._totals}, even though {comparison}."
            return None if winner == study.model else winner, sentence
        if not pooled:
            return winner, f"{extent}, {self._against_supplied()}."
        second = f" {self._against_supplied()}." if supplied else ""
        return winner, f"{self._against_pooling()}.{second[:2].upper()}{second[2:]}"

    def margin(self) -> str:
        """How the model's error stands to that of the best pooled method, in a few words."""
        if self.verdict()[0] is None:
            return "not clearly different"
        return _change(self._shares(self._contest(self.study.named("pooled"))[1])[0])

    def on_average(self) -> str:
        """Whether the model is right on average."""
        outcome, bias = self.study.outcome, self.study.outcome.bias
        if not self.study.is_scored:
            return "Nor can it be said whether the model is right on average."
        estimate, low, high = self._pooled.loc[bias.key, ["estimate", "low", "high"]]
        all_rows = Groups(np.zeros(count := len(self._own["weight"])), np.ones(count))
        ends = np.append([low, high], bias.together(self._own, all_rows).value)
        if low > bias.ideal or high < bias.ideal:
            finding = f"are too {'low' if low > bias.ideal else 'high'} on average"
        elif np.abs(ends - bias.ideal).max() <= outcome.tolerance(self._own):
            finding = "are right on average"
        else:
            finding = "are not clearly too high or too low on average"
        average = f"{self._average}{bias.name} is {self._figures(bias)}"
        evidence = [*([] if np.isnan(estimate) else [average]), f"in all, {self._totals}"]
        if self._far_off:
            return f"{self._far_off}: {'; '.join(reversed(evidence))}."
        return f"{outcome.subject} {finding}: {'; '.join(evidence)}."

    def at_new_task(self) -> str:
        """The prediction intervals of the model's statistics."""
        if not (ranges := self._ranges()):
            return (
                f"No range can be given for {self.study.another()}: that takes three "
                f"{self.study.pooled_unit}s in which the statistics can be measured."
            )
        most, unit = self._pooled["tasks"].max(), self.study.pooled_unit
        rough = f", which {most} {unit}s leave wide" if most < FEWEST_TASKS else ""
        intervals = f"{CONFIDENCE:.0%} prediction interval{'s' if ranges[1:] else ''}"
        sentence = f"{self._where}, expect {_joined(ranges)} ({intervals}{rough})."
        if self.study.inner and (ranges := Findings(self.study.inner)._ranges()):
            sentence += f" At one {self.study.design.levels[-1]} there, expect {_joined(ranges)}."
        return sentence

    def notes(self) -> Iterator[str]:
        """What a reader of the scores should know about the data and the method behind them."""
        study, tasks = self.study, self.study.tasks
        if not self.study.is_scored:
            return
        yield from study.outcome.notes(self._own)
        yield from study.remarks
        yield from self._parents()
        if not study.design.keeps_tasks and len(seen := tasks.index[tasks["seen"]]):
            yield (
                f"The model has learned from labelled rows of {listed(seen)}, so it is not new "
                "there. If those rows are among these, its figures are too good."
            )
        yield from self._withheld()
        if not np.allclose(tasks["weight"], tasks["rows"]):
            yield (
                "A weight of k counts as k rows, so the intervals are those of "
                f"{counted(round(tasks['weight'].sum()), 'row')}. Scale sampling weights to a mean "
                "of one."
            )
        missing = {s.name: self._pooled.loc[s.key, "missing"] for s in study.outcome.statistics}
        unit, unscored = study.pooled_unit, (tasks["group"] < 0).sum() * (study.parents is None)
        if counts := ", ".join(f"{n:,} for {name}" for name, n in missing.items() if n > unscored):
            yield (
                f"Of {counted(study.pooled_count, unit)}, the pooled statistics leave out "
                f"{counts}. Such a {unit} has {study.outcome.why_missing}."
            )
        yield from self._miscalibrated()
        if self._enough_tasks and (rules := study.named("gating")):
            leader, rule = self._contest(rules)
            if leader == rule:
                yield (
                    f"The gating rule {rule!r} beats the model's own, {study.model!r}: "
                    f"{self._comparison(rule)}. It was picked on these same tasks, so "
                    "expect a smaller gain on others."
                )

    @property
    def _pooled(self) -> pd.DataFrame:
        return self.study.heterogeneity.loc[self.study.model]

    @property
    def _own(self) -> Tallies:
        return self.study.tallies_of(self.study.model)

    @property
    def _unit(self) -> str:
        return self.study.design.unit

    @property
    def _have_known_parent(self) -> pd.Series:
        return self.study.tasks["known_parents"] >= self.study.design.depth

    @property
    def _inherits(self) -> bool:
        """Whether most of the tasks have a parent that was learned from."""
        return bool(self._have_known_parent.mean() >= 0.5)

    @property
    def _place(self) -> str:
        """The kind of group that the rows stand for, in the words of its columns if nested."""
        study, levels = self.study, self.study.design.levels
        if study.design.keeps_tasks or not levels[1:]:
            return study.another()
        if study.pooled_depth < len(levels) - 1 or study.tasks["seen"].any():
            return study.another(levels[study.pooled_depth])
        if study.new_level is not None:
            return f"another {levels[-1]} in this {levels[study.new_level]}"
        return f"a new {levels[-1]} in a {'known' if self._inherits else 'new'} {levels[-2]}"

    @property
    def _where(self) -> str:
        rows = {"rows": "In new rows of", "future": "In later rows of"}
        return f"{rows.get(self.study.design.hold_out or '', 'At')} {self._place}"

    @property
    def _held_out(self) -> str:
        design, count = self.study.design, len(self.study.tasks)
        if design.keeps_tasks:
            which = "later" if design.order_by else "held-out"
            if new := np.count_nonzero(~self.study.tasks["seen"]):
                return (
                    f"{which} rows of {counted(count, 'task')}, {new:,} of them new when held out"
                )
            return f"{which} rows of {counted(count, 'known task')}"
        each = f", each {self._place}" if design.levels[1:] else ""
        return f"{counted(count, f'held-out {self._unit}')}{each}"

    @property
    def _pooling(self) -> str:
        """What sets a pooled method apart from the model."""
        if self.study.design.keeps_tasks:
            return "takes the task as one more column"
        known = self.study.design.known_levels
        return f"takes the {known[-1]} as one more column" if known else "ignores the tasks"

    @property
    def _rows(self) -> int:
        return int(self.study.tasks["rows"].sum())

    @property
    def _average(self) -> str:
        return f"in the average {self.study.pooled_unit}, " if len(self._own["weight"]) > 1 else ""

    @property
    def _totals(self) -> str:
        totals = (self._own[key].sum() for key in ("observed", "expected", "weight"))
        return self.study.outcome.totals(*totals)

    @property
    def _far_off(self) -> str:
        """The finding, if the model's total is far off, and not by the chance of a few parents."""
        outcome, own = self.study.outcome, self._own
        low, high = self._pooled.loc[outcome.bias.key, ["low", "high"]]
        if self.study.parents is not None and low <= outcome.bias.ideal <= high:
            return ""
        way = "low" if own["observed"].sum() > own["expected"].sum() else "high"
        return f"{outcome.subject} are far too {way} on average" if outcome.is_far_off(own) else ""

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

    def _too_few_tasks(self) -> str:
        rival = self._contest(self.study.named("pooled"))[1]
        small = f" of {FULL_TASK} rows or more" if len(self.study.tasks) >= FEWEST_TASKS else ""
        return (
            f"There are too few {self._unit}s to tell whether the model beats a method that "
            f"{self._pooling}, as that takes {FEWEST_TASKS}{small}: on {self._held_out}, "
            f"{self._comparison(rival, rival)}."
        )

    def _against_pooling(self) -> str:
        leader, rival = self._contest(self.study.named("pooled"))
        if leader is None:
            finding = (
                f"There is no clear winner between the model and a method that {self._pooling}"
            )
        elif leader == rival:
            finding = f"A method that {self._pooling} beats the model"
        else:
            finding = f"The model beats every method tried that {self._pooling}"
        called = f"the best of them, {rival}" if leader == self.study.model else rival
        return f"{finding}: on {self._held_out}, {self._comparison(rival, called)}"

    def _ranges(self) -> list[str]:
        return [
            f"{statistic.name} from {ends}"
            for statistic in self.study.outcome.statistics
            for row in [self._pooled.loc[statistic.key]]
            if (ends := span(row["new_low"], row["new_high"], self.study.spec(statistic)))
        ]

    def _parents(self) -> Iterator[str]:
        """Where nested tasks are new, say what their figures are not of."""
        study, design, inherits = self.study, self.study.design, self._have_known_parent
        if design.keeps_tasks or not design.depth:
            return
        if study.new_level is not None:
            level = design.levels[study.new_level]
            shared = f"Tasks in one {level} that is new to the model share its error, so"
            yield (
                f"{shared} the pooled statistics are by {level}, of which there are "
                f"{study.pooled_count:,}."
                if study.parents is not None
                else f"{shared} these figures are of this {level} alone, and not of the next."
            )
        if others := int((inherits != self._inherits).sum()):
            yield (
                f"Unlike the rest, {counted(others, 'task')} had {'no' if self._inherits else 'a'} "
                f"sibling in the same {design.levels[-2]} to learn from."
            )
        if self._inherits:
            advice = " To test that, give hold_out='parents' or --hold-out parents."
            yield (
                f"These figures are not those of a new {design.levels[0]}, where the model may "
                f"be further off.{advice if design.hold_out else ''}"
            )

    def _alone(self) -> str:
        """The model's loss and its chief statistic, for want of anything to compare them with."""
        loss, headline = self.study.outcome.scores[0], self.study.outcome.headline
        value = f"{self.study.summary.iloc[0, 0]:{self.study.spec(loss)}}"
        clause = f"the model's error ({loss.name}) is {value}"
        if np.isnan(self._pooled.loc[headline.key, "estimate"]):
            return clause
        return f"{clause}, and {self._average}its {headline.name} is {self._figures(headline)}"

    def _figures(self, statistic: Statistic) -> str:
        estimate, low, high = self._pooled.loc[statistic.key, ["estimate", "low", "high"]]
        spec = self.study.spec(statistic)
        return f"{estimate:{spec}}{_interval(span(low, high, spec))}"

    def _against_supplied(self) -> str:
        leader, rival = self._contest(supplied := self.study.named("supplied"))
        name = quoted(rival)
        if leader is None:
            finding = f"neither the model nor {name} is clearly better"
        elif leader == rival:
            finding = f"{name} beats the model"
        else:
            finding = f"the model beats {name}{' and your other baselines' if supplied[1:] else ''}"
        return f"{finding}: {self._comparison(rival)}"

    def _shares(self, rival: str) -> Array:
        """The pooled difference and its interval, as shares of the rival's mean loss."""
        row, loss = self.study.summary.loc[rival], self.study.outcome.scores[0]
        differences = row[["difference", "difference_low", "difference_high"]].to_numpy(float)
        return np.minimum(ratio(differences, row[loss.key]), 1)

    def _comparison(self, rival: str, called: str = "") -> str:
        shares, loss = self._shares(rival), self.study.outcome.scores[0]
        error = f"the model's error ({loss.name}) is"
        if np.isnan(shares[0]):
            return f"{error} {self.study.summary.iloc[0, 0]:{self.study.spec(loss)}}"
        share, *ends = map(_change, shares)
        first, last = ends[:: -1 if shares[0] < 0 else 1]
        first = first.split()[0] if shares[1] * shares[2] > 0 else first  # "2% to 5% lower"
        interval = "" if np.isnan(shares).any() else f"{first} to {last}"
        return f"{error} {share}{called and f' than that of {called}'}{_interval(interval)}"

    def _withheld(self) -> Iterator[str]:
        tasks = self.study.tasks[self.study.withheld]
        merged, unscored = tasks[tasks["group"] >= 0], tasks.index[tasks["group"] < 0]
        if len(merged):
            joined = merged.index[merged["rows"] >= FEWEST_ROWS]
            others = f" So that none follows by subtraction, nor has {listed(joined)}."
            yield (
                f"{self._unit.title()}s of under {FEWEST_ROWS} rows have no figures of their own: "
                f"{len(merged) - len(joined):,} here.{others if len(joined) else ''} They count "
                f"in the pooled figures, merged into {counted(merged['group'].nunique(), 'group')}."
            )
        if len(unscored):
            yield f"The summary of {listed(unscored)} could not be scored, as {_TOO_FEW}."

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
                f"{counted(len(ratios), self._unit)}: {shown}{more}."
            )


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _change(fall: float) -> str:
    digits = 0 if abs(fall) >= 0.1 else 1 if abs(fall) >= 0.001 else 2
    return f"{abs(fall):,.{digits}%} {'higher' if fall < 0 else 'lower'}"


def _interval(ends: str) -> str:
    return f" ({INTERVAL} {ends})" if ends else ""
