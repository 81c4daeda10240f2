"""The pooled peers: scikit-learn's estimators, each with one setting to tune, and their inputs.

The inputs are all that the model is told, encoded as the peers' own users would.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor

from tutelage.evaluation.folds import Rows, exchangeable_folds
from tutelage.evaluation.statistics import Groups, ratio, shared_variance
from tutelage.gp.arrays import Array, Indices
from tutelage.parsing.values import text_codes
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import read_task_ids

INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
REGRESSION_PENALTIES = (0.001, 0.003, *INVERSE_PENALTIES)  # likewise inverse
TWEEDIE_POWER = 1.5
TREES = (10, 20, 40, 80, 160, 320, 640)
LEAST_LEAF, MOST_COPIES = 20, 200_000  # rows
BOOSTING = {
    "learning_rate": 0.1,
    "max_leaf_nodes": 15,
    "min_samples_leaf": LEAST_LEAF,
    "l2_regularization": 1.0,
    "max_features": 0.5,
    "early_stopping": False,
    "warm_start": True,
    "random_state": 0,
}
FOREST_TREES, FOREST_LEAVES = 100, 2_000
LEAST_VOTE = 0.5 / FOREST_TREES  # for a class that no tree names
LEAST_CHANCE = 1e-15  # below which a difference of two probabilities is rounding
LARGEST_LOG_RATE = 50.0
HAZARD_STEPS = np.arange(1, 32) / 32  # of the hazard by the horizon, between which causes compete

MOST_INDICATORS = 64  # of one column. With more codes, it has their effects instead.
EFFECT_FOLDS = 5


class Sample(NamedTuple):
    """Rows as scikit-learn fits them. With an exposure, y is a rate and is weighted by it."""

    X: Array
    y: Array
    sample_weight: Array
    copies: Array  # the user's own weights

    def take(self, rows: Indices) -> "Sample":
        return Sample(*(field[rows] for field in self))


class Peer(NamedTuple):
    """`settings` run from simple to flexible, and `refit` may start from the fit at the last."""

    name: str
    description: str
    new: Callable[[], Any]
    refit: Callable[[Any, Any, Sample], Any]
    settings: Sequence[Any]
    binned: bool = False


class BoostingAndForest:
    """For many classes. Boosting learns each from its own few rows; a forest shares its trees."""

    def __init__(self) -> None:
        self.max_iter = 0
        self._booster = HistGradientBoostingClassifier(**BOOSTING | {"learning_rate": 0.25})
        self._forest = ExtraTreesClassifier(
            FOREST_TREES, max_leaf_nodes=FOREST_LEAVES, random_state=0
        )

    def fit(self, X: Array, y: Array, sample_weight: Array) -> Self:
        if not hasattr(self, "classes_"):
            self.classes_ = self._forest.fit(X, y, sample_weight).classes_
        self._booster.set_params(max_iter=self.max_iter).fit(X, y, sample_weight)
        return self

    def predict_proba(self, X: Array) -> Array:
        """A product, with boosting tempered: it is too sure, and a forest is not sure enough."""
        votes = self._forest.predict_proba(X) + LEAST_VOTE
        product = np.sqrt(self._booster.predict_proba(X)) * votes
        return np.asarray(product / product.sum(axis=1, keepdims=True))


class ProportionalOdds:
    """P(class ≤ k) = expit(cut k − x·slopes), with a ridge penalty of one on the slopes."""

    def fit(self, X: Array, y: Array, sample_weight: Array) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        count, total = len(self.classes_) - 1, sample_weight.sum()

        def loss(parameters: Array) -> tuple[float, Array]:
            """The cuts stay in order, as the first of them and the logs of their gaps."""
            gaps, slopes = np.exp(parameters[1:count]), parameters[count:]
            self.cuts_, self.coef_ = parameters[0] + np.append(0, np.cumsum(gaps)), slopes
            ends, eta = np.concatenate([[-np.inf], self.cuts_, [np.inf]]), X @ slopes
            below, above = expit(ends[codes] - eta), expit(ends[codes + 1] - eta)
            chance = np.maximum(above - below, LEAST_CHANCE)
            lower, upper = (sample_weight * p * (1 - p) / chance for p in (below, above))
            by_cut = np.bincount(codes, lower)[1:] - np.bincount(codes, upper)[:-1]
            by_gap = np.cumsum(by_cut[::-1])[::-1] * np.append(1, gaps)
            value = slopes @ slopes / 2 - sample_weight @ np.log(chance)
            return value / total, np.append(by_gap, (upper - lower) @ X + slopes) / total

        cuts = logit(np.cumsum(np.bincount(codes, sample_weight))[:-1] / total)
        start = np.concatenate([cuts[:1], np.log(np.diff(cuts)), np.zeros(X.shape[1])])
        loss(minimize(loss, start, jac=True, method="L-BFGS-B").x)  # which keeps the best
        return self

    def predict_proba(self, X: Array) -> Array:
        passed = expit(self.cuts_ - (X @ self.coef_)[:, None])
        return np.asarray(np.diff(passed, prepend=0, append=1))


class Cox:
    """A model of each cause's hazard, with Breslow's ties and a ridge penalty of one on the slopes.

    The first columns of y are the time and the cause's code. Its risks are of the causes `codes`.
    """

    def __init__(self, horizon: float, codes: tuple[int, ...]) -> None:
        self.horizon, self.codes = horizon, codes

    def fit(self, X: Array, y: Array, sample_weight: Array) -> Self:
        steps, at = np.unique(y[:, 0], return_inverse=True)

        def hazard(slopes: Array, events: Array) -> tuple[Array, Array]:
            """Each row's weighted rate, and the baseline's rise at each step."""
            rates = sample_weight * _rates(X @ slopes)
            return rates, np.bincount(at, events) / np.cumsum(np.bincount(at, rates)[::-1])[::-1]

        def loss(slopes: Array, events: Array) -> tuple[float, Array]:
            (rates, rises), own = hazard(slopes, events), events > 0
            value = slopes @ slopes / 2 - events[own] @ (X[own] @ slopes + np.log(rises[at[own]]))
            gradient = slopes + (rates * np.cumsum(rises)[at] - events) @ X
            return value / events.sum(), gradient / events.sum()

        self.causes_ = np.unique(y[y[:, 1] > 0, 1])
        each = [sample_weight * (y[:, 1] == cause) for cause in self.causes_]
        start = np.zeros(X.shape[1])
        self.coef_ = np.array([minimize(loss, start, (e,), "L-BFGS-B", True).x for e in each])
        rises = np.array([hazard(*pair)[1] for pair in zip(self.coef_, each, strict=True)])
        baselines = np.cumsum(rises * (steps <= self.horizon), axis=1)
        kept = np.searchsorted(baselines.sum(axis=0), baselines[:, -1].sum() * HAZARD_STEPS)
        self.baselines_ = baselines[:, np.append(kept, -1)]
        return self

    def risks(self, X: Array) -> Array:
        hazards = _rates(self.coef_ @ X.T)[..., None] * self.baselines_[:, None]
        steps, spared = np.diff(hazards, prepend=0.0), np.exp(-hazards.sum(axis=0))
        shares = steps / np.maximum(steps.sum(axis=0), np.finfo(float).tiny)
        each = (shares * -np.diff(spared, prepend=1.0)).sum(axis=-1)
        return np.asarray(np.isin(self.causes_, self.codes) @ each)


class BoostedRisks:
    """After Cox's two columns, y says whether the event had come, and weighs for censoring."""

    def __init__(self) -> None:
        self.max_iter, self._booster = 0, HistGradientBoostingClassifier(**BOOSTING)

    def fit(self, X: Array, y: Array, sample_weight: Array) -> Self:
        had, standing = y[:, 2], y[:, 3]
        given = (part[standing > 0] for part in (X, had, sample_weight * standing))
        self._booster.set_params(max_iter=self.max_iter).fit(*given)
        return self

    def risks(self, X: Array) -> Array:
        return np.asarray(self._booster.predict_proba(X)[:, 1])


def _rates(logs: Array) -> Array:
    return np.asarray(np.exp(np.clip(logs, -LARGEST_LOG_RATE, LARGEST_LOG_RATE)))


def cox(horizon: float, codes: tuple[int, ...]) -> Peer:
    description = "Proportional hazards for each cause, with a tuned penalty."
    new = partial(Cox, horizon, codes)
    return Peer("pooled Cox model", description, new, _penalised, INVERSE_PENALTIES)


def _penalised(estimator: Any, C: float, sample: Sample) -> Any:
    """Weighing the rows by C is dividing the penalty by C."""
    return estimator.fit(sample.X, sample.y, C * sample.sample_weight)


def _rate(estimator: Any, C: float, sample: Sample) -> Any:
    """scikit-learn penalises a mean deviance, which grows with the mean rate."""
    alpha = np.average(sample.y, weights=sample.sample_weight) / (C * sample.sample_weight.sum())
    return estimator.set_params(alpha=alpha).fit(sample.X, sample.y, sample.sample_weight)


def _grown(estimator: Any, trees: int, sample: Sample) -> Any:
    """A heavy row becomes several lighter ones, since a leaf's least size counts rows."""
    most = np.clip(MOST_COPIES // len(sample.y), 1, LEAST_LEAF)
    copies = np.clip(sample.copies, 1, most).astype(np.intp)
    rows = np.arange(len(copies)).repeat(copies)
    estimator.max_iter = trees
    return estimator.fit(sample.X[rows], sample.y[rows], (sample.sample_weight / copies)[rows])


def _boosting(new: Callable[[], Any]) -> Peer:
    description = "scikit-learn's gradient-boosted trees, with a tuned number of trees."
    return Peer("pooled boosting", description, new, _grown, TREES, binned=True)


LOGISTIC = Peer(
    "pooled logistic regression",
    "A linear model of the log odds, with a tuned penalty.",
    partial(LogisticRegression, max_iter=1000, warm_start=True),
    _penalised,
    INVERSE_PENALTIES,
)
PROPORTIONAL_ODDS = Peer(
    "pooled proportional odds",
    "A linear model of the log odds of passing each class, with a tuned penalty.",
    ProportionalOdds,
    _penalised,
    INVERSE_PENALTIES,
)
RIDGE = Peer(
    "pooled ridge regression",
    "A linear model with a tuned penalty.",
    Ridge,
    _penalised,
    REGRESSION_PENALTIES,
)
POISSON = Peer(
    "pooled Poisson regression",
    "A linear model of the log rate, with a tuned penalty.",
    partial(PoissonRegressor, max_iter=1000, warm_start=True),
    _rate,
    REGRESSION_PENALTIES,
)
TWEEDIE = Peer(
    "pooled Tweedie regression",
    f"A linear model of the log mean, of power {TWEEDIE_POWER}, with a tuned penalty.",
    partial(TweedieRegressor, power=TWEEDIE_POWER, link="log", max_iter=1000, warm_start=True),
    _rate,
    (0.0001, 0.0003, *REGRESSION_PENALTIES),  # an amount says less than a count
)
BOOSTED_CLASSES = _boosting(partial(HistGradientBoostingClassifier, **BOOSTING))
BOOSTED_MANY_CLASSES = _boosting(BoostingAndForest)._replace(
    description=f"{BOOSTED_CLASSES.description} Past five classes, a forest joins them.",
    settings=TREES[:3],  # of each class, and so few and bold
)
BOOSTED_RISKS = _boosting(BoostedRisks)._replace(
    description="Boosted trees for the event by the horizon, weighted for censoring, and tuned."
)
BOOSTED_NUMBERS = _boosting(partial(HistGradientBoostingRegressor, **BOOSTING))
BOOSTED_RATES = _boosting(partial(HistGradientBoostingRegressor, loss="poisson", **BOOSTING))
# A few large amounts would throw a lightly penalised leaf far off.
BOOSTED_AMOUNTS = _boosting(
    partial(HistGradientBoostingRegressor, loss="poisson", **BOOSTING | {"l2_regularization": 100})
)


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
