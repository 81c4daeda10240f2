"""The name and meaning of each score and statistic, and how its figures are written."""

from math import floor, isfinite, log10
from typing import NamedTuple

from tutelage.evaluation.statistics.estimates import IDENTITY, LOG, LOGIT, SHARE, Scale


class Measure(NamedTuple):
    name: str
    meaning: str
    scale: Scale = IDENTITY  # on which it is pooled
    ideal: float | None = None


MEASURES = {
    "log_loss": Measure(
        "log loss", "Minus the log of the probability given to the true class. Lower is better."
    ),
    "brier": Measure(
        "Brier score", "The mean squared error of the probabilities. Lower is better."
    ),
    "accuracy": Measure("accuracy", "The share of rows whose likeliest class is the true one."),
    "auc": Measure(
        "AUC",
        "The chance that a positive row gets a higher probability than a negative row of the same "
        "task, also called the c-statistic. A guess scores 0.5.",
        LOGIT,
    ),
    "average_precision": Measure(
        "average precision",
        "The share of positives among the rows ranked as high as a positive row, on average. "
        "Higher is better.",
    ),
    "crps": Measure(
        "CRPS",
        "The continuous ranked probability score: how far the predicted distribution is from the "
        "outcome, in the outcome's units. Lower is better.",
    ),
    "rmse": Measure("RMSE", "The root mean squared error of the predicted mean."),
    "mae": Measure("MAE", "The mean absolute error of the predicted mean."),
    "coverage": Measure(
        "coverage",
        "The share of outcomes inside their 90% intervals. It should be 0.9; for counts, whose "
        "intervals have whole ends, a little more.",
        SHARE,
        0.9,
    ),
    "width": Measure("width", "The mean width of the 90% intervals."),
    "observed_expected": Measure(
        "observed over expected",
        "What happened, divided by what was predicted. It should be 1. Above 1, the predictions "
        "are too low.",
        LOG,
        1.0,
    ),
    "mean_error": Measure(
        "mean error",
        "The outcome minus its prediction, on average. It should be 0. Above 0, the predictions "
        "are too low.",
        ideal=0.0,
    ),
    "calibration_slope": Measure(
        "calibration slope",
        "How closely outcomes follow the predictions. It should be 1. Below 1, the predictions are "
        "too extreme, and above 1, too cautious.",
        ideal=1.0,
    ),
    "difference": Measure(
        "difference",
        "A method's loss minus the model's, so that above 0 the model is better.",
        ideal=0.0,
    ),
}
# The columns of the summary for each kind of outcome. The first is the loss.
_OF_FORECASTS = ("crps", "rmse", "mae", "coverage", "width")
SCORES = {
    "classes": ("log_loss", "brier", "accuracy", "auc", "average_precision"),
    "number": _OF_FORECASTS,
    "count": _OF_FORECASTS,
}
STATISTICS = {
    "classes": ("auc", "observed_expected", "calibration_slope"),
    "number": ("mean_error", "calibration_slope", "coverage"),
    "count": ("observed_expected", "calibration_slope", "coverage"),
}
_IN_UNITS = frozenset({"crps", "rmse", "mae", "width", "mean_error"})


def number_format(measure: str, loss: float) -> str:
    """The format of a measure's figures, given the model's mean loss. It never prints −0.000."""
    if measure not in {*_IN_UNITS, "difference"}:
        return "z.2f" if measure in ("observed_expected", "calibration_slope") else "z.3f"
    magnitude = floor(log10(loss)) if isfinite(loss) and loss > 0 else 0
    decimals = max(0, (2 if magnitude < 0 else 3) - magnitude)
    if measure == "difference":
        return f"+z,.{decimals + (magnitude < 0)}f"
    return f"{'+' if measure == 'mean_error' else ''}z,.{decimals}f"


def span(low: float, high: float, spec: str) -> str:
    """'0.78 to 1.30', or nothing if there is no interval."""
    return "" if low != low or high != high else f"{_end(low, spec)} to {_end(high, spec)}"


def _end(value: float, spec: str) -> str:
    """Three tasks can give a ratio an upper end of many digits."""
    return format(value, ".2g" if abs(value) >= 1e4 and "," not in spec else spec)
