"""Learn from related groups of data, predict at a group never seen, and teach what was learned."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tutelage._words import UnfamiliarValueWarning
    from tutelage.evaluation import combine, evaluate, validate
    from tutelage.models.cmtmc import CMTMCClassifier
    from tutelage.models.loading import load
    from tutelage.models.meta_gp.classifier import MetaGPClassifier
    from tutelage.models.meta_gp.regressor import MetaGPRegressor
    from tutelage.models.meta_gp.survival import MetaGPSurvival
    from tutelage.models.teach_estimator import teach_estimator

__all__ = [
    "CMTMCClassifier",
    "MetaGPClassifier",
    "MetaGPRegressor",
    "MetaGPSurvival",
    "UnfamiliarValueWarning",
    "combine",
    "evaluate",
    "load",
    "teach_estimator",
    "validate",
]

# Names load on first use, so that `tutelage --help` does not wait for scikit-learn.
_HOMES = {
    "CMTMCClassifier": "tutelage.models.cmtmc",
    "MetaGPClassifier": "tutelage.models.meta_gp.classifier",
    "MetaGPRegressor": "tutelage.models.meta_gp.regressor",
    "MetaGPSurvival": "tutelage.models.meta_gp.survival",
    "UnfamiliarValueWarning": "tutelage._words",
    "combine": "tutelage.evaluation",
    "evaluate": "tutelage.evaluation",
    "validate": "tutelage.evaluation",
    "load": "tutelage.models.loading",
    "teach_estimator": "tutelage.models.teach_estimator",
}
_PUBLIC_MODULES = ("datasets", "plots", "teaching")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"tutelage.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("tutelage")
    raise AttributeError(f"module 'tutelage' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES, "__version__"]
