"""What the model is compared with: pooled peers, and the user's own estimators and scores.
Each predicts a mean, and is given intervals and task intercepts in the same way."""

from tutelage.evaluation.baselines.peers import BASELINES, POOLED_GP

__all__ = ["BASELINES", "POOLED_GP"]
