"""A few labels at each new task: `adapt`, against GPBoost refitted with a random intercept."""

from dataclasses import dataclass
from pathlib import Path
from time import process_time

import gpboost
import numpy as np
import pandas as pd
from scipy.stats import norm

from benchmarks.folds import Fold, geometric_mean, print_table, seeds_of
from benchmarks.numbers.tables import (
    COUNTS,
    LEVELS,
    features_and_exposures,
    fitted_folds,
    folds_of,
    scores_by_task,
)
from benchmarks.peers import preparation

SIZES = (5, 20)
MOST_TASKS = 20  # of each fold
LEAST_SCORED = 3  # rows that a task must have left
BOOSTING = {"learning_rate": 0.05, "max_depth": 5, "num_leaves": 15, "min_data_in_leaf": 10}
BOOSTING |= {"line_search_step_length": True, "verbose": -1, "num_threads": 1}
DRAWS = 4_000  # from which the quantiles of one of GPBoost's counts are read


@dataclass(frozen=True)
class Split:
    """Positions in a fold's test rows, which are in random order."""

    labelled: np.ndarray
    scored: np.ndarray

    @classmethod
    def of(cls, fold: Fold, size: int) -> "Split":
        tasks = fold.X_test.groupby("task")["task"]
        is_large, is_first = tasks.transform("size") >= size + LEAST_SCORED, tasks.cumcount() < size
        chosen = fold.X_test["task"].isin(sorted(set(fold.X_test["task"][is_large]))[:MOST_TASKS])
        return cls(np.flatnonzero(chosen & is_first), np.flatnonzero(chosen & ~is_first))


class Booster:
    """GPBoost on one fold. Its rounds are chosen once, on held-out rows of the training tasks."""

    def __init__(self, name: str, fold: Fold) -> None:
        X = pd.concat([fold.X, fold.X_test])
        features, exposures = features_and_exposures(name, X)
        self.train, self.counts = np.arange(len(fold.X)), name in COUNTS
        self.inputs = preparation().fit(features.iloc[self.train]).transform(features)
        self.y, self.offsets = np.r_[fold.y, fold.y_test].astype(float), np.log(exposures)
        self.tasks = X["task"].to_numpy(str)
        self.rounds = self._best_rounds()

    def quantiles(self, split: Split) -> np.ndarray:
        labelled, scored = len(self.train) + split.labelled, len(self.train) + split.scored
        data, effects = self._given(np.r_[self.train, labelled])
        booster = gpboost.train(BOOSTING, data, self.rounds, effects)
        options = {"group_data_pred": self.tasks[scored], "predict_var": True}
        if not self.counts:
            found = booster.predict(self.inputs[scored], **options)
            return norm.ppf(
                LEVELS,
                *(v[:, None] for v in (found["response_mean"], found["response_var"] ** 0.5)),
            )
        found = booster.predict(self.inputs[scored], pred_latent=True, **options)
        rng, size = np.random.default_rng(0), float(np.ravel(effects.get_aux_pars())[0])
        latent = found["fixed_effect"] + found["random_effect_mean"] + self.offsets[scored]
        means = np.exp(rng.normal(latent, found["random_effect_cov"] ** 0.5, (DRAWS, len(scored))))
        draws = rng.negative_binomial(size, size / (size + means))
        return np.quantile(draws, LEVELS, axis=0, method="inverted_cdf").T

    def _best_rounds(self) -> int:
        data, effects = self._given(self.train)

        metric = "test_neg_log_likelihood"
        curves = gpboost.cv(BOOSTING, data, effects, 500, 20, nfold=3, metric=metric)
        return int(np.argmin(curves[f"{metric}-mean"])) + 1

    def _given(self, rows: np.ndarray) -> tuple[gpboost.Dataset, gpboost.GPModel]:
        offsets = self.offsets[rows] if self.offsets.any() else None
        likelihood = "negative_binomial" if self.counts else "gaussian"
        effects = gpboost.GPModel(group_data=self.tasks[rows], likelihood=likelihood)
        return gpboost.Dataset(self.inputs[rows], self.y[rows], init_score=offsets), effects


def refitted(data: Path, name: str, seed: int) -> list[dict[int, tuple[np.ndarray, float]]]:
    """For each fold and number of labels, GPBoost's quantiles and its seconds to refit."""
    results = []
    for fold in folds_of(data, name, seed):
        booster, splits = Booster(name, fold), {size: Split.of(fold, size) for size in SIZES}
        results.append(
            {n: _timed(booster.quantiles, s) for n, s in splits.items() if len(s.scored)}
        )
    return results


def compare(given, name: str, seed: int) -> list[dict]:
    peers, records = given.cache(refitted)(given.data, name, seed), []
    for (fold, model), theirs in zip(fitted_folds(given.data, name, seed), peers, strict=True):
        for size, (quantiles, refitting) in theirs.items():
            split = Split.of(fold, size)
            few, rest = (
                (fold.X_test.iloc[rows], fold.y_test.iloc[rows])
                for rows in (split.labelled, split.scored)
            )
            adapted, adapting = _timed(model.adapt, *few)
            adapting += _timed(adapted.predict, rest[0])[1]
            ours = scores_by_task(adapted.predict_quantiles(rest[0], LEVELS), *rest)
            ours = ours.rename(columns={"crps": "Tutelage"})
            ours["GPBoost"] = scores_by_task(quantiles, *rest)["crps"]
            # One site's labels cost GPBoost a whole refit, and cost `adapt` that site's share.
            times = {"adapt, ms": 1000 * adapting / len(ours), "refit, ms": 1000 * refitting}
            records += ours.assign(table=name, labels=size, **times).to_dict("records")
    return records


def report(given) -> None:
    records = [r for name in given.sets for s in seeds_of(given) for r in compare(given, name, s)]
    for size, rows in pd.DataFrame(records).groupby("labels"):
        table = rows.drop(columns="labels").groupby("table", sort=False).mean()
        table["over GPBoost"] = table["Tutelage"] / table["GPBoost"]
        table = table[["Tutelage", "GPBoost", "over GPBoost", "coverage", "adapt, ms", "refit, ms"]]
        table.loc["geometric mean"] = table.filter(like="over ").apply(geometric_mean)
        print_table(table.rename_axis(f"CRPS with {size} labels"))


def _timed(function, *arguments):
    start = process_time()
    return function(*arguments), process_time() - start
