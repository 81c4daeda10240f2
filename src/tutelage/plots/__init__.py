"""Figures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from tutelage.plots.evaluation import calibration, decision_curve, differences, forest, task_scores
from tutelage.plots.model import (
    effects,
    feature_relevance,
    hinton,
    responsibilities,
    risk_curves,
    task_effects,
)
from tutelage.plots.teaching import beliefs, chosen_rows, impedances, learning_curves, lesson_curve

__all__ = [
    "beliefs",
    "calibration",
    "chosen_rows",
    "decision_curve",
    "differences",
    "effects",
    "feature_relevance",
    "forest",
    "hinton",
    "impedances",
    "learning_curves",
    "lesson_curve",
    "responsibilities",
    "risk_curves",
    "task_effects",
    "task_scores",
]
