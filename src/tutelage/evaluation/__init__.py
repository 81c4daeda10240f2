"""Would this help on my data? Whole tasks held out, beside pooled baselines."""

from tutelage.evaluation.held_out import evaluate
from tutelage.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
