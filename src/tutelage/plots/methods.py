"""How the figures of an evaluation tell its methods apart."""

from itertools import cycle
from typing import Any

from tutelage.evaluation import Evaluation
from tutelage.plots import canvas

_COLOURS = (canvas.GREEN, canvas.PINK, canvas.ORANGE, canvas.RED, canvas.BLACK, canvas.GREY)


def styles(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """The model is a filled dot, on top; the baselines are hollow, and differ in shape too."""
    own = {"label": "the model", "color": canvas.BLUE, "marker": "o", "ms": 5.5, "zorder": 3}
    looks = zip(evaluation.baselines, cycle(_COLOURS), cycle("sD^vph<"))
    return {evaluation.gating: own} | {
        name: {
            "label": canvas.literal(name),
            "color": colour,
            "marker": m,
            "ms": 4.5,
            "mfc": "none",
        }
        for name, colour, m in looks
    }


def line_styles(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """The model is a thick line; the baselines are thin, and marked now and then."""
    return {
        method: style | {"lw": 2, "marker": ""}
        if method == evaluation.gating
        else style | {"lw": 1, "ms": 3.5, "markevery": (0.03 * number, 0.15)}
        for number, (method, style) in enumerate(styles(evaluation).items())
    }
