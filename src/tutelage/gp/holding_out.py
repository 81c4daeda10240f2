"""Two choices made on source tasks held out in turn: how far to trust the gate, and the context.

Holding tasks out needs no refit: drop their sites and their columns of the gate, and solve again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.council import convene
from tutelage.gp.experts import Experts
from tutelage.gp.gate import Gate
from tutelage.gp.learning import Learner
from tutelage.gp.mixing import read_batch, weigh_rows
from tutelage.gp.posterior import Moments, solve
from tutelage.gp.propagation import gather
from tutelage.gp.task_prior import TaskPrior

FOLDS = 4
MOST_TASKS = 48  # that are scored
MOST_ROWS = 100  # of each
PRIOR_ROWS = np.array([1.0, 8.0, 64.0, 512.0, 4096.0])
WEIGHTS = np.linspace(0.0, 1.0, 11)
RESAMPLES = 200
PRIOR_TASKS = 1.0  # the context's weight is shrunk toward a half as if by this many tasks
LEAST_WEIGHT = 0.05  # below this, context does not repay its cost


@dataclass(frozen=True)
class Choice:
    prior_rows: float  # of the mixture rule
    context_weight: float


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

    def opinions(self, sources: Indices, rows: Indices, labels: Indices) -> Array:
        """The chance of each row's label by each source's expert, had no other task been seen."""
        solutions = (solve(prior[sources], moments[sources]) for prior, moments in self.latents)
        posteriors = tuple(solution.posterior for solution in solutions)
        experts = Experts(self.learner.steps, self.learner.basis, posteriors)
        council = convene(experts, np.full(len(sources), -np.log(len(sources))))
        return council.opinions(self.learner.given[rows])[labels[rows], :, np.arange(len(rows))]


def choose(
    learners: list[Learner], gate: Gate, labels: Indices, rng: np.random.Generator
) -> Choice:
    """`learners` holds the one without context and then, if there is one, the one with it."""
    losses = np.array(list(_task_losses(learners, gate, labels, rng)))
    # The best choice on a few tasks is mostly noise, so average it over resamples of the tasks.
    shares = rng.dirichlet(np.ones(len(losses)), RESAMPLES)
    best = (shares @ losses.reshape(len(losses), -1)).argmin(axis=1)
    priors, weights = np.unravel_index(best, losses.shape[1:])
    weight = np.average([WEIGHTS[weights].mean(), 0.5], weights=[len(losses), PRIOR_TASKS])
    return Choice(
        float(np.exp(np.log(PRIOR_ROWS[priors]).mean())),
        float(weight) if len(learners) > 1 and weight >= LEAST_WEIGHT else 0.0,
    )


def _task_losses(
    learners: list[Learner], gate: Gate, labels: Indices, rng: np.random.Generator
) -> Iterator[Array]:
    """Each held-out task's log loss, of shape (prior rows, weights)."""
    rivals, layout = [_Rival.of(learner) for learner in learners], learners[0].layout
    members, tasks = layout.members(), rng.permutation(layout.count)
    for held_out in np.array_split(tasks[:MOST_TASKS], min(FOLDS, layout.count)):
        sources = np.setdiff1d(tasks, held_out)
        rows = np.concatenate([rng.permutation(members[task])[:MOST_ROWS] for task in held_out])
        log_ratios = gate[sources].log_ratios(learners[0].given[rows])
        opinions = np.array([rival.opinions(sources, rows, labels) for rival in rivals])
        for task in held_out:
            own = layout.tasks[rows] == task
            yield np.array([_losses(opinions[:, own], log_ratios[own], n) for n in PRIOR_ROWS])


def _losses(opinions: Array, log_ratios: Array, prior_rows: float) -> Array:
    weights = weigh_rows("mixture", read_batch("mixture", log_ratios, prior_rows), log_ratios)
    chances = (opinions * weights).sum(axis=2)
    blends = np.outer(1 - WEIGHTS, chances[0]) + np.outer(WEIGHTS, chances[-1])
    losses: Array = -np.log(blends).mean(axis=1)
    return losses
