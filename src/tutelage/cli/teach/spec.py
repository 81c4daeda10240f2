"""A teaching problem as a TOML file: its keys, and messages that name the one at fault."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from tutelage._words import nearest, quoted, suggestion

MOST_BYTES = 50 * 2**20

_SYNTAX = (
    "Write key = value, with text in straight quotes, numbers like 0.25, lists in [ ] and paths "
    "with /."
)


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


@contextmanager
def prefixing_errors(place: object) -> Iterator[None]:
    """Start the message of any `ValueError` with a file or a key."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def unknown_key(section: str, key: str, known: list[str]) -> str:
    """The message for a key that is unknown, or under the wrong heading."""
    name = quoted(f"{section}.{key}".lstrip("."))
    home = next((home for home, model in _SECTIONS.items() if key in model.model_fields), None)
    if section == "prior" and key in ("name", "weight"):
        return f"{name} is for a pupil of a class. Give each pupil a [[prior]] table."
    if home is None:
        stray = section in ("", "effort") and not nearest(key, known)
        advice = " If it is the learner's, move it under [prior]." if stray else ""
        return f"{name} is not a known key. {suggestion(key, known)}{advice}"
    place = f"under [{home}]" if home else "to the top of the file, above any [heading]"
    return f"{name} is out of place. Move {quoted(key)} {place}."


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
