"""Weighing the experts with context against those without, on source tasks held out in turn.

Holding tasks out needs no refit: drop their sites and their columns of the gate, and solve again.
"""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.council import convene
from tutelage.gp.experts import Experts
from tutelage.gp.gate import Gate
from tutelage.gp.learning import Learner
from tutelage.gp.mixing import read_batch
from tutelage.gp.posterior import Moments, solve
from tutelage.gp.propagation import gather
from tutelage.gp.task_prior import TaskPrior

FOLDS = 4
MOST_TASKS = 48  # that are scored
MOST_ROWS = 100  # of each
WEIGHTS = np.linspace(0.0, 1.0, 21)
PRIOR_TASKS = 2.0  # the weight is shrunk toward a half as if by this many tasks
LEAST_WEIGHT = 0.05  # below this, context does not repay its cost


@dataclass(frozen=True)
class _Rival:
    """One set of experts, as the climb left it."""

    learner: Learner
    latents: list[tuple[TaskPrior, Moments]]

    @classmethod
    def of(cls, learner: Learner) -> "_Rival":
        phi = learner.basis.features(learner.inputs).phi
        latents = [
            (state.parameters.prior(), gather(phi, learner.layout, state.sites))
            for state in learner.classes
        ]
        return cls(learner, latents)

    def knowing(self, tasks: Indices) -> Experts:
        solutions = (solve(prior[tasks], moments[tasks]) for prior, moments in self.latents)
        posteriors = tuple(solution.posterior for solution in solutions)
        return Experts(self.learner.steps, self.learner.basis, posteriors)


def context_weight(
    plain: Learner, contextual: Learner, gate: Gate, labels: Indices, rng: np.random.Generator
) -> float:
    """The share of the contextual experts' probabilities in the best blend, shrunk to a half."""
    rivals = [_Rival.of(plain), _Rival.of(contextual)]
    members = plain.layout.members()
    tasks = rng.permutation(plain.layout.count)
    scored = tasks[:MOST_TASKS]
    losses = []
    for held_out in np.array_split(scored, min(FOLDS, len(scored))):
        kept = np.setdiff1d(tasks, held_out)
        panels = [(rival.learner.given, rival.knowing(kept)) for rival in rivals]
        for task in held_out:
            rows = rng.permutation(members[task])[:MOST_ROWS]
            log_ratios = gate[kept].log_ratios(plain.given[rows])
            log_weights = read_batch("mixture", log_ratios)
            without, within = (
                convene(experts, log_weights).predict(inputs[rows], "mixture", log_ratios)
                for inputs, experts in panels
            )
            losses.append(_blend_losses(without, within, labels[rows]))
    best = WEIGHTS[np.mean(losses, axis=0).argmin()]
    weight = (len(losses) * best + PRIOR_TASKS / 2) / (len(losses) + PRIOR_TASKS)
    return float(weight) if weight >= LEAST_WEIGHT else 0.0


def _blend_losses(without: Array, within: Array, labels: Indices) -> Array:
    truth = np.arange(len(labels)), labels
    blends = np.outer(1 - WEIGHTS, without[truth]) + np.outer(WEIGHTS, within[truth])
    losses: Array = -np.log(blends).mean(axis=1)
    return losses
