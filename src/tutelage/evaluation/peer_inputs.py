"""The peers' inputs: all that the model is told, encoded as the peers' own users would."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from tutelage.evaluation.folds import Rows, exchangeable_folds
from tutelage.evaluation.statistics.groups import Groups, ratio, shared_variance
from tutelage.gp.arrays import Array, Indices
from tutelage.parsing.values import text_codes
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import read_task_ids

MOST_INDICATORS = 64  # of one column. With more codes, it has their effects instead.
EFFECT_FOLDS = 5


def with_known_levels(rows: Rows, features: Sequence[str]) -> pd.DataFrame:
    """Each known level comes first, as a category of whole paths, so that ids may start again."""
    known = rows.design.known_levels
    paths = {
        level: pd.Categorical(read_task_ids(rows.frame, known[: depth + 1]).by_row())
        for depth, level in enumerate(known)
    }
    return pd.concat([pd.DataFrame(paths, rows.frame.index), rows.frame[list(features)]], axis=1)


def learn_inputs(train: Rows, features: Sequence[str], responses: Array) -> Callable[[Rows], Array]:
    """Scaled numbers, indicators, the calendar of each date, and the effects of groups and codes.

    `responses` has columns that stand for the training rows' outcomes, for each unit of exposure.
    """
    frame, known = with_known_levels(train, features), train.design.known_levels
    schema = Schema.learn(frame[list(features)], train.weights, True, (), None)
    dates = {column.name: column for column in schema.columns if column.kind == "date"}
    categories = (c.name for c in schema.columns if c.kind == "category" and not c.ordered)
    codes = {name: pd.Index(text_codes(frame[name])[1]) for name in (*known, *categories)}
    many = [name for name, texts in codes.items() if len(texts) > MOST_INDICATORS]
    coded = list(dict.fromkeys([*known, *many]))

    def plain(frame: pd.DataFrame) -> pd.DataFrame:
        """Named by position, after one constant in case there is no other."""
        columns: list[Any] = [np.zeros(len(frame))]
        for name in frame.columns.drop(many):
            cells = frame[name]
            columns += _calendar(dates[name].read(cells)[0]) if name in dates else [cells.array]
        return pd.DataFrame({str(position): cells for position, cells in enumerate(columns)})

    def code_of(frame: pd.DataFrame, name: str) -> Indices:
        """−1 for a gap, and for a code that no training row has."""
        positions, texts = text_codes(frame[name])
        return np.asarray(np.append(codes[name].get_indexer(texts), -1)[positions])

    own = plain(frame)
    reader = Schema.learn(own, train.weights, True, (), None)
    encoder = Encoder.learn(reader, reader.read(own), train.weights, np.zeros(len(own), np.intp))
    effects, crossed = list[Array](), list[Array]()
    if coded:
        indicators = len([name for name in known if name not in many])
        others = ~np.isin(encoder.columns, 1 + np.arange(indicators))
        inputs = np.column_stack([np.zeros(len(own)), encoder(reader.read(own))[:, others]])
        effects, crossed = _effects(train, inputs, [code_of(frame, n) for n in coded], responses)

    def encode(rows: Rows) -> Array:
        frame = with_known_levels(rows, features)
        found = [table[code_of(frame, name)] for name, table in zip(coded, effects, strict=True)]
        is_training = np.array_equal(rows.positions, train.positions)
        return np.hstack([encoder(reader.read(plain(frame))), *(crossed if is_training else found)])

    return encode


def _calendar(seconds: Array) -> list[Array | pd.Categorical]:
    """The date itself; its month, weekday and hour as numbers, for trees; and as categories."""
    moments = pd.DatetimeIndex(np.floor(seconds).astype("datetime64[s]"))
    parts = [part.to_numpy(float) for part in (moments.month, moments.day_of_week, moments.hour)]
    return [seconds, *parts, *map(pd.Categorical, parts)]


def _effects(
    train: Rows, inputs: Array, columns: Sequence[Indices], responses: Array
) -> tuple[list[Array], list[Array]]:
    """Target encoding, of what a linear model and the columns before leave unexplained.

    For each column: the effect of each code, and each training row's from the other folds alone.
    """
    weights = train.weights * train.exposure / np.average(train.exposure, weights=train.weights)
    fitted = Ridge().fit(inputs, responses, weights).predict(inputs)
    residuals = responses - fitted.reshape(responses.shape)
    folds = exchangeable_folds(train, EFFECT_FOLDS)
    effects, crossed = list[Array](), list[Array]()
    for codes in columns:
        count, own = codes.max() + 1, np.zeros(residuals.shape)
        table = _shrunk_means(codes, residuals, weights, count)
        for rest, test, _ in folds:
            found = _shrunk_means(codes[rest], residuals[rest], weights[rest], count)
            own[test] = found[codes[test]]
        residuals = residuals - table[codes]
        scale = np.nan_to_num(ratio(1.0, np.sqrt(np.average(own**2, axis=0, weights=weights))))
        effects.append(scale * table)
        crossed.append(scale * own)
    return effects, crossed


def _shrunk_means(codes: Indices, values: Array, weights: Array, count: int) -> Array:
    """Each code's random intercept, with variances by moments. The last row, for −1, is zero."""
    groups, table = Groups(codes, weights), np.zeros((count + 1, values.shape[1]))
    sizes = groups.size
    for effects, column in zip(table.T, values.T, strict=True):
        means = groups.mean(column) - np.average(column, weights=weights)
        noise = shared_variance(groups.variance(column), sizes)
        between = max(sizes @ means**2 - (len(sizes) - 1) * noise, 0.0) / sizes.sum()
        effects[groups.keys] = means * np.nan_to_num(ratio(between, between + noise / sizes))
    table[-1] = 0.0
    return table
