"""A teaching problem as a TOML file: its keys, and the learner and the target that they name.

Each message names the key at fault.
"""

import inspect
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails
from scipy import stats

from tutelage import teaching
from tutelage._words import counted, listed, nearest, prefixing_errors, quoted, suggestion
from tutelage.cli.teach.columns import Column, ExampleColumns, checked_names
from tutelage.parsing.text import match
from tutelage.teaching import Classroom, checks
from tutelage.teaching.learners import Teachable
from tutelage.teaching.learners.model_choice import FiniteLearner

MOST_BYTES = 50 * 2**20

_SYNTAX = (
    "Write key = value, with text in straight quotes, numbers like 0.25, lists in [ ] and paths "
    "with /."
)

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


def normalise_key(word: str) -> str:
    """A key or a choice in lower case, with its words joined by underscores."""
    return re.sub(r"[\s_-]+", "_", word.strip().casefold())


def has_boolean(value: Any) -> bool:
    """Whether the value holds true or false, which NumPy and pydantic would read as 1 or 0."""
    return any(map(has_boolean, value)) if isinstance(value, list) else isinstance(value, bool)


def _not_boolean(value: Any) -> Any:
    if has_boolean(value):
        raise ValueError("give a number, not true or false")
    return value


def _tables(value: Any) -> Any:
    tables = value if isinstance(value, list) else [value]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise ValueError("give a heading, [prior], or for a class a [[prior]] for each pupil")
    return value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
_CHOICE = BeforeValidator(lambda word: normalise_key(str(word)))
Method = Annotated[Literal["auto", "two_step"], _CHOICE]
Goal = Annotated[Literal["mean", "worst"], _CHOICE]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )


class Effort(_Section):
    cost: Number | None = None
    size: Whole | None = None
    separation: Number | None = None
    within: Number | None = None
    confidence: Number | None = None
    word_cost: Number | None = None
    words: Whole | None = None


class Pool(_Section):
    file: str
    columns: list[str] | None = None
    cost_column: str | None = None
    repeats: bool = False


class Spec(_Section):
    """The learner checks its own `prior` and `target`."""

    learner: str
    target: Any
    names: list[str] | None = None
    features: list[str] | None = None
    method: Method = "auto"
    time_limit: Number | None = None
    goal: Goal | None = None
    groups: Whole | None = None
    guesses: list[Any] | None = None
    prior: Annotated[dict[str, Any] | list[dict[str, Any]], BeforeValidator(_tables)] = {}
    effort: Effort = Effort()
    pool: (
        Annotated[Pool, BeforeValidator(lambda v: {"file": v} if isinstance(v, str) else v)] | None
    ) = None


_SECTIONS: dict[str, type[_Section]] = {"": Spec, "effort": Effort, "pool": Pool}


def read_spec(path: Path) -> Spec:
    with path.open("rb") as stream:
        raw = stream.read(MOST_BYTES + 1)
    with prefixing_errors(path):
        if len(raw) > MOST_BYTES:
            raise ValueError(f"A spec may take {MOST_BYTES // 2**20} MiB. Put rows in a pool file.")
        try:
            return Spec.model_validate(_with_normal_keys(_parse(_decode(raw))))
        except ValidationError as error:
            # A misspelt key explains a missing one, so it is reported first.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            raise ValueError(_explain(fault)) from None


def unknown_key(section: str, key: str, known: list[str]) -> str:
    """The message for a key that is unknown, or under the wrong heading."""
    name = quoted(f"{section}.{key}".lstrip("."))
    home = next((home for home, model in _SECTIONS.items() if key in model.model_fields), None)
    if section == "prior" and key in PUPIL_KEYS:
        return f"{name} is for a pupil of a class. Give each pupil a [[prior]] table."
    if home is None:
        stray = section in ("", "effort") and not nearest(key, known)
        advice = " If it is the learner's, move it under [prior]." if stray else ""
        return f"{name} is not a known key. {suggestion(key, known)}{advice}"
    place = f"under [{home}]" if home else "to the top of the file, above any [heading]"
    return f"{name} is out of place. Move {quoted(key)} {place}."


def _decode(raw: bytes) -> str:
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line:,} is not UTF-8, which TOML requires. Save the file as UTF-8."
        ) from None


def _parse(text: str) -> dict[str, Any]:
    # Text pasted from a web page often has no-break spaces.
    lines = re.split(r"\r\n?|\n", text.replace("\xa0", " "))
    try:
        return tomllib.loads("\n".join(lines))
    except RecursionError:
        raise ValueError("Its lists are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1] if place else text.strip().splitlines()[-1]
        raise ValueError(f"Not TOML: {error}, in {quoted(line.strip())}. {_SYNTAX}") from None


def _with_normal_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_normal_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        if normalise_key(key) in table:
            raise ValueError(f"{quoted(normalise_key(key))} is given twice. Keep one.")
        table[normalise_key(key)] = _with_normal_keys(item)
    return table


def _explain(fault: ErrorDetails) -> str:
    *sections, key = keys = [part for part in fault["loc"] if isinstance(part, str)]
    section, name = ".".join(sections), quoted(".".join(keys))
    if fault["type"] == "extra_forbidden":
        return unknown_key(section, key, list(_SECTIONS[section].model_fields))
    if fault["type"] == "missing":
        place = f"under [{section}]" if section else "at the top of the file, above any [heading]"
        return f"{name} is missing. Give it {place}."
    if fault["type"] in ("model_type", "dict_type"):
        return f"{name} must be a heading, [{key}], with its keys beneath it."
    problem = fault["msg"].removeprefix("Value error, ")
    return f"{name} is {quoted(fault['input'])}: {problem[0].lower()}{problem[1:]}."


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
