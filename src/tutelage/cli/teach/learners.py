"""The learner, or the class of them, and the target that a spec names."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import pandas as pd
from scipy import stats

from tutelage import teaching
from tutelage._words import counted, listed, quoted, suggestion
from tutelage.cli.teach.example_columns import Column, ExampleColumns
from tutelage.cli.teach.spec import (
    Spec,
    checked_names,
    has_boolean,
    normalise_key,
    prefixing_errors,
    unknown_key,
)
from tutelage.parsing.text import match
from tutelage.teaching import Classroom, checks
from tutelage.teaching.learners.base import Teachable
from tutelage.teaching.learners.model_choice import FiniteLearner

LEARNERS: dict[str, type[Teachable]] = {
    name: kind
    for name, kind in inspect.getmembers(teaching, inspect.isclass)
    if issubclass(kind, Teachable)
    and not inspect.isabstract(kind)
    and kind is not teaching.Classroom
}
_SWITCHES = ("fit_intercept", "boundary")
_TARGET_PARTS = {"NormalInverseWishart": ("mean", "cov"), "NaiveBayes": ("classes", "words")}
PUPIL_KEYS = ("name", "weight")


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


def _check_keys(
    section: str, given: Mapping[str, Any], known: Collection[str], required: Collection[str]
) -> None:
    for key, value in given.items():
        if key not in known:
            raise ValueError(unknown_key(section, key, list(known)))
        if key in _SWITCHES and not isinstance(value, bool):
            raise ValueError(f"'{section}.{key}' must be true or false, with no quotes.")
        if key not in ("table", *_SWITCHES) and has_boolean(value):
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


def make_class(spec: Spec, priors: list[dict[str, Any]]) -> tuple[Classroom, list[str]]:
    """The class, and its pupils' names. A pupil with no name has its number, from 1."""
    kind, learners, weights, names = learner_class(spec.learner), [], [], []
    for number, prior in enumerate(priors, 1):
        with prefixing_errors(f"[[prior]] {number}"):
            learners.append(make_learner(kind, prior, PUPIL_KEYS))
            weights.append(checks.numbers(prior.get("weight", 1), "weight", 0))
            checks.require(weights[-1] >= 0, weights[-1], "weight", "not be negative")
        names.append(str(prior.get("name", number)).strip())
    checked_names(names, "prior.name", len(names), "pupils")
    return Classroom(learners, weights, spec.goal or "mean"), names


@contextmanager
def numbering_priors() -> Iterator[None]:
    """Turn `learners[0]` in the message of a `ValueError` into `[[prior]] 1`."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"learners\[(\d+)\]", lambda at: f"[[prior]] {int(at[1]) + 1}", str(error))
        raise ValueError(message) from error


def probed(room: Classroom, guesses: list[Any], columns: ExampleColumns) -> Classroom:
    """Each guess is an example: one value, or a list with a value for each column."""
    rows = []
    for number, guess in enumerate(guesses, 1):
        values = guess if isinstance(guess, list) else [guess]
        with prefixing_errors(f"Guess {number}"):
            if len(values) != len(columns.each):
                names = listed(column.name for column in columns.each)
                raise ValueError(f"It must have {counted(len(columns.each), 'value')}: {names}.")
            rows.append(list(map(_number, columns.each, values)))
    return room.probed(columns.examples(pd.DataFrame(rows))) if rows else room


def _number(column: Column, value: Any) -> float:
    if column.levels and isinstance(value, str):
        if not (found := match([value], column.levels)):
            raise ValueError(f"{quoted(value)} is not one of {listed(column.levels)}.")
        return column.levels.index(found[value])
    if column.levels and str(value) in column.levels and column.levels.index(str(value)) != value:
        raise ValueError(f'{value} may be a name or a position. Write the name: "{value}".')
    is_number = isinstance(value, int | float) and (column.binary or not isinstance(value, bool))
    if not (is_number and column.allows(pd.Series([float(value)])).all()):
        raise ValueError(f"{quoted(value)} is not {column.requirement}.")
    return float(value)
