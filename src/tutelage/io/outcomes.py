"""The label of each kind of outcome, and the other columns of numbers that are not features.

No other module of this package asks which kind an outcome is.
"""

import csv
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._words import counted, listed, notice, quoted, suggestion
from tutelage.io import OutcomeKind, ReadOptions
from tutelage.io.numbers import (
    check_unit,
    check_units_agree,
    note_value_labels,
    number_column,
    parse_number_column,
)
from tutelage.io.table import (
    DOUBTFUL,
    NO_ANSWER,
    Parsed,
    Parts,
    Table,
    is_literal,
    is_missing_name,
    is_missing_value,
    joined,
    joined_text,
    parts_of,
)
from tutelage.outcomes.classes import MOST_FRACTIONAL_CLASSES
from tutelage.outcomes.counts import LARGEST_COUNT
from tutelage.outcomes.times import NO_EVENT, FollowUp, event_text
from tutelage.parsing.text import WHOLE_NUMBER, looks_like_number, match, unify
from tutelage.parsing.values import as_text, declared_order
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.weights import HEAVIEST

# Whole numbers are a measurement if they take more values than this, and some only once.
MOST_NUMBERED_CLASSES = 20
# More numbered classes than this may be a measurement, and get a note.
MOST_PLAIN_CLASSES = 5

_INTEGER = "(?:0|-?[1-9][0-9]{0,17})"
_FRACTION = r"[.,][0-9]*[1-9]"
_NUMBERED_CODE = "-[0-9]+|9|9+[789]|77+|88+"  # as surveys mark a missing answer
_ANSWERS = frozenset({"yes", "no", "y", "n", "true", "false"})


class Role(NamedTuple):
    """What a column's numbers are for. `allows` marks the valid ones."""

    name: str
    allows: Callable[[pd.Series], pd.Series]
    learned: Column | None = None  # the column at `fit`, whose unit later files must keep

    def as_at_fit(self, name: str | None, measurements: Sequence[Column]) -> "Role":
        """The role, held to the column of this name if that is among the measurements."""
        return self._replace(learned=next((c for c in measurements if c.name == name), None))


PROBABILITY = Role("a probability, from 0 to 1", lambda values: values.between(0, 1))
NUMBER = Role("a number", lambda values: values.notna())
COUNT = Role(
    f"a count, which is a whole number from 0 to {LARGEST_COUNT:,.0f}",
    lambda values: values.between(0, LARGEST_COUNT) & (values % 1 == 0),
)
EXPOSURE = Role("an exposure, which is above 0", lambda values: values > 0)
WEIGHT = Role(f"a weight, from 0 to {HEAVIEST:,.0f}", lambda values: values.between(0, HEAVIEST))
TIME = Role("a time, from 0 up", lambda values: values >= 0)
ROLES = {OutcomeKind.NUMBER: NUMBER, OutcomeKind.COUNT: COUNT}


class Labels(NamedTuple):
    """What a label's column may hold, once that has been learned."""

    outcome: OutcomeKind
    classes: Any = None
    measurements: tuple[Column, ...] = ()  # how it was written, if it is a number
    event: str | None = None  # the column of what ended a time, whose causes are `classes`
    censored: str = NO_EVENT

    def read(self, tables: Sequence[Table], column: str) -> pd.Series:
        """The labels of the rows that have one, indexed by their position in all the files."""
        if self.outcome == OutcomeKind.CLASSES:
            parts = [_class_positions(t, t.require(column), self.classes) for t in tables]
            codes = pd.concat(parts, ignore_index=True).loc[lambda codes: codes >= 0]
            return pd.Series(self.classes[codes], codes.index, self.classes.dtype, column)
        role = ROLES.get(self.outcome, TIME)._replace(learned=next(iter(self.measurements), None))
        values = read_measurements(tables, column, role, gaps=True)
        if self.event is not None:
            events = [self._events(table, column, self.event) for table in tables]
            causes = pd.concat(events, ignore_index=True).map(event_text)
            pairs = zip(values, causes, strict=True)
            cells = (FollowUp(t, None if cause == self.censored else cause) for t, cause in pairs)
            values = pd.Series(np.fromiter(cells, object, len(values))).mask(values.isna())
        return values.dropna().rename(column)

    def _events(self, table: Table, time: str, event: str) -> pd.Series:
        """As the model spells them. A row has both a time and an event, or neither."""
        time, event = table.require(time), table.require(event)
        text, known = table.text(event), [self.censored, *self.classes]
        spelt = match(text.unique(), known, table.options.match_case, by_value=True)
        events = text.map(spelt)
        if (strange := events.isna() & ~_is_no_value(text, table.options)).any():
            advice = suggestion(text[strange].iloc[0], known)
            raise table.fault(event, strange, f"is not one of the model's events. {advice}")
        timed = read_measurements([table], time, NUMBER, gaps=True).notna().to_numpy()
        for name, lacks in ((time, events.notna() & ~timed), (event, events.isna() & timed)):
            if lacks.any():
                raise table.fault(name, lacks, "is missing, and a row needs a time and an event.")
        return events


def learn_follow_up(
    tables: Sequence[Table], time: str, event: str, censored: str | None
) -> tuple[pd.Series, Labels]:
    """As `learn_labels`, for the time to an event."""
    parts, options = parts_of(tables, event), tables[0].options
    text = joined_text(parts)
    is_named = text.map(event_text).str.lower() == event_text(censored).lower()
    text = text[~_is_no_value(text, options) | (is_named & bool(censored))]
    if text.empty:
        raise ValueError(f"{_where(parts)} holds no events.")
    events = sorted(set(map(event_text, unify(text, options.match_case).unique())))
    marker = NO_EVENT if censored is None else event_text(censored)
    marker = match([marker], events, options.match_case, by_value=True).get(marker, marker)
    written = learn_measurements(tables, time, TIME, gaps=True)[1]
    causes = [cause for cause in events if cause != marker]
    labels = Labels(OutcomeKind.TIME, causes, (written,), parts[0][1], marker)
    return labels.read(tables, written.name), labels


def learn_labels(
    tables: Sequence[Table],
    column: str,
    outcome: OutcomeKind | None,
    has_exposure: bool = False,
    order: str | None = None,
) -> tuple[pd.Series, Labels]:
    """The labels as `Labels.read` gives them, and what they are.

    With an exposure, whole numbers are a count. `order` is what --classes lists.
    """
    if outcome == OutcomeKind.TIME:
        raise ValueError("For the time to an event, give --time and --event in place of --label.")
    if order is not None and outcome not in (None, OutcomeKind.CLASSES):
        raise ValueError(f"--classes orders classes, so it cannot go with --outcome {outcome}.")
    outcome = outcome if order is None else OutcomeKind.CLASSES
    if has_exposure and outcome == OutcomeKind.CLASSES:
        raise ValueError(
            "--exposure multiplies a count or an amount, so it cannot go with classes."
        )
    parts = parts_of(tables, column)
    if has_exposure and outcome is None:
        is_count = COUNT.allows(read_measurements(tables, column, NUMBER, gaps=True).dropna()).all()
        outcome = OutcomeKind.COUNT if is_count else OutcomeKind.NUMBER
    outcome = outcome or _infer_outcome(parts)
    if outcome == OutcomeKind.CLASSES:
        y = _in_order(_learn_classes(parts), parts, order)
        return y, Labels(outcome, y.unique())
    y, written = learn_measurements(tables, column, ROLES[outcome], gaps=True)
    if y.isna().all():
        raise ValueError(f"{_where(parts)} holds no labels.")
    return y.dropna(), Labels(outcome, measurements=(written,))


def read_measurements(
    tables: Sequence[Table], column: str, role: Role, *, gaps: bool = False
) -> pd.Series:
    """The column through all the files. A cell must suit the role or, with `gaps`, be empty."""
    return learn_measurements(tables, column, role, gaps=gaps)[0]


def learn_measurements(
    tables: Sequence[Table], column: str, role: Role, *, gaps: bool = False
) -> tuple[pd.Series, Column]:
    """As `read_measurements`, with how they were written."""
    parts = parts_of(tables, column)
    parsed = [_parse(table, name, role, gaps) for table, name in parts]
    check_units_agree(parts, parsed)
    name, whole = parts[0][1], joined(parsed)
    return pd.Series(whole.values, name=name), number_column(name, whole)


def _parse(table: Table, name: str, role: Role, gaps: bool) -> Parsed:
    parsed = parse_number_column(table, name, f" It should be {role.name}.", role.learned)
    if role.learned:
        check_unit(table, name, parsed, role.learned, "at fit")
    values = pd.Series(parsed.values, table.cells.index)
    if name in table.codes and not is_literal(table.options):
        _check_value_labels(table, name, values, role.learned)
    if not gaps and values.isna().any():
        raise table.fault(name, values.isna(), f"is missing, but must be {role.name}.")
    if not (valid := role.allows(values) | values.isna()).all():
        raise table.fault(name, ~valid, f"is not {role.name}.")
    return parsed


def _check_value_labels(table: Table, name: str, values: pd.Series, learned: Column | None) -> None:
    """A labelled number may be the end of a scale, or a code that was not declared missing."""
    labels = {
        code: text for code, text in table.labelled_codes(name).items() if (values == code).any()
    }
    usual = values[~values.isin(labels)].dropna().tolist()
    usual += [learned.range.low, learned.range.high] if learned and learned.range else []
    low, high = (min(usual), max(usual)) if len(set(usual)) > 1 else (-np.inf, np.inf)
    for code, text in labels.items():
        is_far = max(low - code, code - high) > max((high - low) / 2, 1) or code < 0 <= low
        if is_far or text.casefold() in NO_ANSWER:
            raise table.fault(
                name,
                values == code,
                f"is stored as {code:.15g}, which would count as its value. Give --missing "
                f"{code:.15g} if it marks a gap, or --missing '' if it is a value.",
            )
    if labels and not learned:
        note_value_labels(table, name)


def _infer_outcome(parts: Parts) -> OutcomeKind:
    """Numbers are classes if they are few and recur. A doubtful choice gets a note."""
    text = joined_text(parts)
    counts = text[~_is_no_value(text, parts[0][0].options)].value_counts()
    values = counts.index.to_series()
    if counts.empty or looks_like_number(values).mean() < 0.9:
        return OutcomeKind.CLASSES
    if fractional := values.str.contains(_FRACTION).any():
        continuous = len(counts) > min(MOST_FRACTIONAL_CLASSES, counts.sum() / 2)
    else:
        continuous = len(counts) > MOST_NUMBERED_CLASSES and counts.min() == 1
    takes = f"The label {quoted(text.name)} takes {len(counts):,} values"
    if continuous or len(counts) > limits.CLASSES:
        if values.str.fullmatch("[0-9]+").all():
            notice(f"{takes}, and is read as a number. If it counts events, give --outcome count.")
        return OutcomeKind.NUMBER
    if len(counts) > (2 if fractional else MOST_PLAIN_CLASSES):
        notice(
            f"{takes}, which are read as classes. If it is a measurement or a count, give "
            "--outcome number or --outcome count."
        )
    return OutcomeKind.CLASSES


def _learn_classes(parts: Parts) -> pd.Series:
    """The labels of the rows that have one; integers if they all are."""
    options = parts[0][0].options
    text = joined_text(parts)
    text = text.mask(is_missing_name(text, options))
    if not is_literal(options):
        text = text.mask(text.isin(_markers(parts, text.dropna().drop_duplicates())))
    text = text.dropna()
    whole = text.str.replace(WHOLE_NUMBER, r"\1", regex=True)
    if whole.str.fullmatch(_INTEGER).all():
        labels = whole.astype("Int64").astype(int)
    else:
        labels = unify(text, options.match_case).astype(object)
    _check_classes(labels.value_counts(), _where(parts))
    return labels


def _in_order(labels: pd.Series, parts: Parts, typed: str | None) -> pd.Series:
    """As an ordered categorical, if the flag or else the files' own type gives an order."""
    names = declared_order(table.dtypes[name] for table, name in parts)
    names = list(map(as_text, names if typed is None else next(csv.reader([typed]), [])))
    classes = {str(value): value for value in labels.unique()}
    spelt = match(names, classes, parts[0][0].options.match_case, by_value=True)
    order = [classes[spelt[name]] for name in names if name in spelt]
    if len(order) == len(set(order)) == len(classes):
        return labels.astype(pd.CategoricalDtype(order, ordered=True))
    if typed is not None:
        missed = [text for text, value in classes.items() if value not in order]
        fault = f"leaves out {listed(missed)}" if missed else "names a class twice"
        raise ValueError(
            f"--classes {fault}. List each class of {_where(parts)} once, from lowest to highest, "
            "with commas between."
        )
    return labels


def _class_positions(table: Table, name: str, classes: Sequence[Any]) -> pd.Series:
    """Each row's position among a model's classes, or -1 where it has no label."""
    text = table.text(name)
    positions = {str(value): position for position, value in enumerate(classes)}
    spelt = match(text.unique(), positions, table.options.match_case)
    codes = text.map({typed: positions[known] for typed, known in spelt.items()})
    strange = codes.isna() & ~_is_no_value(text, table.options)
    if strange.any():
        advice = suggestion(text[strange].iloc[0], positions)
        raise table.fault(name, strange, f"is not one of the model's classes. {advice}")
    return codes.fillna(-1).astype(int)


def find_class(typed: str, classes: Sequence[Any]) -> Any:
    """The class that a user's word spells."""
    by_text = {str(value): value for value in classes}
    if spelt := match([typed], by_text, by_value=True):
        return by_text[spelt[typed]]
    raise ValueError(f"There is no class {quoted(typed)}. {suggestion(typed, by_text)}")


def _is_no_value(text: pd.Series, options: ReadOptions) -> pd.Series:
    is_code = text.str.lower().isin(() if is_literal(options) else NO_ANSWER)
    return is_missing_value(text, options) | is_code


def _markers(parts: Parts, values: pd.Series) -> list[str]:
    """Which of `NA`, `UNK` and the like mean that a label is missing, and are not a class."""
    doubtful = values.str.lower().isin(DOUBTFUL | NO_ANSWER)
    others = values[~doubtful]
    if len(others) < 2:
        return []
    closed = looks_like_number(others).all() or others.str.lower().isin(_ANSWERS).all()
    markers = [
        word
        for word in values[doubtful]
        if closed or any(_marks_a_missing_number(table, name, word) for table, name in parts)
    ]
    for word in markers:
        notice(f"The label {quoted(word)} is read as missing. If it is a class, give --missing ''.")
    for word in values[(doubtful | values.isin(_odd_ones_out(others))) & ~values.isin(markers)]:
        notice(
            f"The label {quoted(word)} is read as a class. If it marks a missing label, give "
            f"--missing {quoted(word)}."
        )
    return markers


def _odd_ones_out(values: pd.Series) -> pd.Series:
    """Beside classes that are numbered, the words and the numbers such as 99 or −9."""
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    is_code = values.str.fullmatch(_NUMBERED_CODE)
    usual = numbers[~is_code].dropna()
    is_apart = is_code & ~numbers.between(usual.min() - 1, usual.max() + 1)
    is_word = ~values.str.contains("[0-9]") & ~values.str.lower().isin(_ANSWERS)
    odd = values[is_apart | is_word]
    return odd if 2 <= len(usual) >= len(odd) else odd[:0]


def _marks_a_missing_number(table: Table, label: str, word: str) -> bool:
    texts = (table.text(name) for name in table.names if name != label)
    return word.lower() != "none" and any(
        (text == word).any() and looks_like_number(text).mean() > 0.5 for text in texts
    )


def _where(parts: Parts) -> str:
    return f"{', '.join(str(table.path) for table, _ in parts[:3])}, column {quoted(parts[0][1])}"


def _check_classes(counts: pd.Series, where: str) -> None:
    if len(counts) < 2:
        held = f"one class only, {listed(counts.index)}" if len(counts) else "no labels"
        raise ValueError(f"{where} holds {held}. Learning needs rows of two classes or more.")
    advice = "Name another column with --label, or merge the rare classes."
    limits.require_at_most(len(counts), limits.CLASSES, f"classes in {where}", advice)
    if len(lone := counts.index[counts == 1]):
        notice(
            f"{where} has {counted(len(lone), 'class')} of a single row: {listed(lone)}. "
            "Check for a typo."
        )
