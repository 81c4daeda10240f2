"""What a fitted model is made of, in plain words."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tutelage._words import NO_ID_NAME, counted, listed, quoted
from tutelage.gp.bases.linear import AdditiveBasis
from tutelage.gp.bases.trees import TreeBasis
from tutelage.gp.mixture.members import GATED, Member
from tutelage.models.meta_gp.estimator import MetaGP

LARGE_BATCH = 10**9
DESCRIPTIONS = {
    "kernel": "a smooth function of all the columns together",
    "context": "a smooth function that also sees each row against its task's median",
    "additive": "a smooth curve for each column, added up",
    "trees": "boosted trees, for sharp rules",
}
HEADINGS = {"known": "known task", "new": "new task's batch", "alone": "row alone"}


@dataclass(frozen=True)
class Composition:
    members: pd.DataFrame  # member and description; then the weights known, new and alone
    gate_temperature: float | None  # None if there is one source
    gated_share: float  # of a new task's weight, which the sources' own experts have
    labels: dict[str | None, int]  # of each task that was adapted or fixed
    fixed_task: str | None
    unit_columns: list[str]  # in which the rows of one unit agree, if rows repeat units
    unit_correlation: float | None

    @classmethod
    def of(cls, model: Any) -> "Composition | None":
        """None for the published model, which has no members."""
        if not isinstance(model, MetaGP):
            return None
        engine, only = model._engine, model._table.only_task
        ensemble, kinds = engine.ensemble, [_kind(member) for member in engine.ensemble.members]
        cases = {"known": (0, LARGE_BATCH), "new": (None, LARGE_BATCH), "alone": (None, 1)}
        twin = ensemble.gate.twins.prior if ensemble.gate and ensemble.gate.twins else 0.0
        weights = {
            name: ensemble.member_weights(source, model.gating, rows, twin)
            for name, (source, rows) in cases.items()
        }
        members = pd.DataFrame({"member": kinds, "description": map(DESCRIPTIONS.get, kinds)})
        labels = {data.task: len(data.labels) for data in engine.adapted}
        return cls(
            members.assign(**{name: own.sum(axis=1) for name, own in weights.items()}),
            None if ensemble.gate is None else ensemble.gate.temperature,
            float(weights["new"][:, GATED].sum()),
            labels if engine.fixed is None else {only: engine.fixed.labels},
            None if only is None else only or NO_ID_NAME,
            model._table.names_of(engine.repeats.fixed) if engine.repeats else [],
            engine.repeats.correlation if engine.repeats else None,
        )

    def readable(self) -> pd.DataFrame:
        """The members, with headings for people. With no gate, all tasks are weighed alike."""
        table = self.members.rename(columns={"description": "what it is"})
        if self.gate_temperature is None:
            return table.drop(columns=["new", "alone"]).rename(columns={"known": "weight"})
        return table.rename(columns=HEADINGS)

    def sentences(self) -> list[str]:
        return [*self._on_the_gate(), *self._on_repeats(), *self._on_adapting()]

    def _on_the_gate(self) -> list[str]:
        if (temperature := self.gate_temperature) is None:
            return []
        trust = "are hardly" if temperature < 0.15 else "are partly" if temperature < 0.7 else "are"
        return [
            f"Before a new task has labels, the sources' own experts get {self.gated_share:.0%} of "
            f"its weight, and a typical task of their population gets {1 - self.gated_share:z.0%}.",
            f"The gate's temperature is {temperature:.2f}, from 0 to 1: a task's columns {trust} "
            "trusted to say which sources it resembles.",
        ]

    def _on_repeats(self) -> list[str]:
        if self.unit_correlation is None:
            return []
        return [
            f"Rows of a task that agree in {listed(self.unit_columns)} are taken to be of one "
            f"unit, such as a patient. Their errors have a correlation of "
            f"{self.unit_correlation:.2f}, so together they count for less."
        ]

    def _on_adapting(self) -> list[str]:
        labels = counted(sum(self.labels.values()), "label")
        if self.fixed_task is not None:
            return [f"The model is fixed for the task {quoted(self.fixed_task)}, after {labels}."]
        return [f"It has taken in rows of {listed(self.labels)}, with {labels}."] * bool(
            self.labels
        )


def _kind(member: Member) -> str:
    if isinstance(member.experts.basis, AdditiveBasis):
        return "additive"
    if isinstance(member.experts.basis, TreeBasis):
        return "trees"
    return "kernel" if member.context is None else "context"
