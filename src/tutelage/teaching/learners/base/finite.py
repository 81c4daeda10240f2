"""Learners that choose among finitely many hypotheses. The target is the number of one."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, count, take
from tutelage.teaching.learner import Teachable
from tutelage.teaching.solvers.numerics import log_share_loss


class FiniteLearner(Teachable):
    """`log_weights` holds the log of the belief in each hypothesis, up to a constant."""

    parameters = ("probabilities",)
    log_weights: Array

    @abstractmethod
    def log_likelihoods(self, examples: Any) -> Array:
        """Shape (examples, hypotheses)."""

    @property
    def probabilities(self) -> Array:
        """The belief in each hypothesis; all zero if the examples have ruled out every one."""
        total = np.logaddexp.reduce(self.log_weights)
        return np.asarray(np.exp(self.log_weights - (total if total > -np.inf else 0)))

    def check_target(self, target: Any) -> int:
        return int(checks.wholes(target, "target", 0, len(self.log_weights)))

    def absorb(self, examples: Any, weights: Array) -> Self:
        log_weights = self.log_weights.copy()
        for block in blocks(len(weights), len(log_weights)):
            log_weights += weights[block] @ self.log_likelihoods(take(examples, block))
        return self._with(log_weights=log_weights)

    def log_predictive(self, examples: Any) -> Array:
        joint = np.log(self.probabilities) + self.log_likelihoods(examples)
        return np.asarray(np.logaddexp.reduce(joint, axis=1))

    def loss(self, target: int) -> float:
        return float(log_share_loss(self.log_weights, target))

    def losses(self, target: int, examples: Any) -> Array:
        losses, running = np.empty(count(examples)), self.log_weights[None]
        for block in blocks(len(losses), len(self.log_weights)):
            running = running[-1] + np.cumsum(self.log_likelihoods(take(examples, block)), axis=0)
            losses[block] = log_share_loss(running, target)
        return losses

    def losses_if_added(self, target: int, rows: Any) -> Array:
        losses = np.empty(count(rows))
        for block in blocks(len(losses), len(self.log_weights)):
            losses[block] = log_share_loss(
                self.log_weights + self.log_likelihoods(take(rows, block)), target
            )
        return losses
