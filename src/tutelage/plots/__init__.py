"""Figures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from tutelage.plots.learners import beliefs
from tutelage.plots.lessons import impedances, lesson_curve
from tutelage.plots.scores import calibration, differences, task_scores
from tutelage.plots.structure import feature_relevance, hinton, responsibilities

__all__ = [
    "beliefs",
    "calibration",
    "differences",
    "feature_relevance",
    "hinton",
    "impedances",
    "lesson_curve",
    "responsibilities",
    "task_scores",
]
