"""Would this help on my data, and is it right at each site?"""

from tutelage.evaluation.held_out import evaluate
from tutelage.evaluation.result import Evaluation
from tutelage.evaluation.validation import combine, validate

__all__ = ["Evaluation", "combine", "evaluate", "validate"]
