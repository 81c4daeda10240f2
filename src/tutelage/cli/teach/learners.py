"""The learner and the target that a spec names."""

import inspect
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any

from scipy import stats

from tutelage import teaching
from tutelage._words import quoted, suggestion
from tutelage.cli.teach.spec import Spec, has_boolean, normalise_key, prefixing_errors, unknown_key
from tutelage.parsing.text import match
from tutelage.teaching import checks
from tutelage.teaching.learner import Teachable
from tutelage.teaching.learners.base.finite import FiniteLearner

LEARNERS: dict[str, type[Teachable]] = {
    name: kind
    for name, kind in inspect.getmembers(teaching, inspect.isclass)
    if issubclass(kind, Teachable)
    and not inspect.isabstract(kind)
    and kind is not teaching.Classroom
}
_TARGET_PARTS = {"NormalInverseWishart": ("mean", "cov"), "NaiveBayes": ("classes", "words")}


def learner_class(learner: str) -> type[Teachable]:
    by_form = {name.casefold(): kind for name, kind in LEARNERS.items()}
    kind = by_form.get(normalise_key(learner).replace("_", ""))
    if kind is None:
        advice = suggestion(learner, LEARNERS)
        raise ValueError(f"'learner' is {quoted(learner)}, which is not known. {advice}")
    return kind


def make_learner(
    kind: type[Teachable], given: Mapping[str, Any], others: Collection[str] = ()
) -> Teachable:
    """The keys of a prior are the arguments of the learner's class, and any `others`."""
    parameters = inspect.signature(kind).parameters
    required = [name for name, p in parameters.items() if p.default is p.empty]
    _check_keys("prior", given, [*parameters, *others], required)
    prior = {key: value for key, value in given.items() if key in parameters}
    if "models" in prior:
        prior["models"] = _models(prior["models"])
    with nullcontext() if others else prefixing_errors("[prior]"):
        return kind(**prior)


def make_target(spec: Spec, learner: Teachable) -> Any:
    target = spec.target
    if parts := _TARGET_PARTS.get(type(learner).__name__):
        if not isinstance(target, dict):
            raise ValueError(f"'target' must be a heading, [target], with {' and '.join(parts)}.")
        _check_keys("target", target, parts, parts)
        target = tuple(target[part] for part in parts)
    elif isinstance(target, dict) or has_boolean(target):
        raise ValueError("'target' must be a number or a list: target = ..., above any [heading].")
    elif isinstance(learner, FiniteLearner) and spec.names:
        target = _position(target, spec.names)
    return learner.check_target(target)


def _position(target: Any, names: list[str]) -> Any:
    """The position that a target gives, by name or as a number."""
    if isinstance(target, str):
        if not (found := match([target], names)):
            advice = suggestion(target, names)
            raise ValueError(f"'target' is {quoted(target)}, which is not in 'names'. {advice}")
        return names.index(found[target])
    if str(target) in names and names.index(str(target)) != target:
        raise ValueError(f"'target' may be a name or a position. Write the name: \"{target}\".")
    return target


def checked_names(given: list[str] | None, key: str, count: int, what: str) -> list[str] | None:
    """Names, if any are given: one for each of `count` things, and no two alike."""
    if given is None:
        return None
    if len(given) != count:
        problem = f"must hold {count:,} for the {what}" if count else "is not used by this learner"
        raise ValueError(f"'{key}' has {len(given):,} names, but {problem}.")
    name, times = Counter(given).most_common(1)[0] if given else ("", 0)
    if times > 1 or "" in given:
        raise ValueError(f"'{key}' repeats {quoted(name)} or has an empty name. Give each its own.")
    return given


def _check_keys(
    section: str, given: Mapping[str, Any], known: Collection[str], required: Collection[str]
) -> None:
    for key, value in given.items():
        if key not in known:
            raise ValueError(unknown_key(section, key, list(known)))
        if key != "table" and has_boolean(value):
            raise ValueError(f"'{section}.{key}' must not be true or false.")
    for key in required:
        if key not in given:
            raise ValueError(f"'{section}.{key}' is missing. The keys are {', '.join(known)}.")


def _models(tables: Any) -> list[Any]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(
            "'prior.models' must be a list of tables, such as {distribution = \"norm\", loc = 0}."
        )
    return [_model(table, f"prior.models[{place}]") for place, table in enumerate(tables)]


def _model(table: dict[str, Any], section: str) -> Any:
    """A distribution of `scipy.stats`, with its parameters under SciPy's names."""
    families = {
        name: family
        for name, family in vars(stats).items()
        if isinstance(family, stats.rv_continuous | stats.rv_discrete)
    }
    _check_keys(section, table, ["distribution", *table], ["distribution"])
    name = str(table["distribution"])
    if (family := families.get(normalise_key(name))) is None:
        raise ValueError(
            f"'{section}.distribution' is {quoted(name)}, which scipy.stats does not have. "
            f"{suggestion(name, families)}"
        )
    shapes = (family.shapes or "").replace(",", " ").split()
    shifts = ["loc"] if isinstance(family, stats.rv_discrete) else ["loc", "scale"]
    spelling = {normalise_key(key): key for key in (*shapes, *shifts)}
    _check_keys(section, table, ["distribution", *spelling], list(map(normalise_key, shapes)))
    values = {
        own: float(checks.numbers(table[key], f"'{section}.{key}'", 0))
        for key, own in spelling.items()
        if key in table
    }
    return family(**values)
