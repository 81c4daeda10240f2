"""The integrated Brier score of times to an event, against tuned pooled peers."""

import time
import warnings
from collections import Counter
from functools import partial
from itertools import product

import lightgbm
import numpy as np
import pandas as pd
from joblib import Memory
from scipy.optimize import minimize_scalar
from scipy.special import gammaln
from sklearn.model_selection import GroupKFold, KFold
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.survfunc import CumIncidenceRight

from benchmarks.folds import comparison, geometric_mean, print_table, seeds_of
from benchmarks.peers import preparation
from tutelage import MetaGPClassifier, MetaGPSurvival

# The horizon of each table. The score is integrated up to it.
SETS = {
    "stroke_death": 179,
    "stroke_cause": 179,
    "leukaemia": 1_000,
    "intensive_care": 30,
    "support": 730,
    "tcga_cancers": 1_825,
    "leaders": 10,
    "lung": 500,
}
FOLDS, STEPS, LABELS = 3, 20, (20, 50)
LARGE_TABLE = 2_500  # rows, past which one fold is enough to tune a peer
PENALTIES, LEAVES, DEPTHS = (0.1, 1, 10, 100, 1_000), (5, 15, 50, 150), (1, 2, 4)


def read(data, name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_csv(data / f"{name}.csv.gz", dtype={"task": str, "event": str})
    table = table.sample(frac=1, random_state=seed, ignore_index=True)
    X = table.drop(columns=["time", "event", "parent"], errors="ignore")
    return X, table[["time", "event"]]


def any_event(y: pd.DataFrame) -> np.ndarray:
    return Surv.from_arrays(y["event"] != "0", y["time"])


def grid(name: str, y: pd.DataFrame) -> np.ndarray:
    return np.linspace(max(SETS[name] / STEPS, y["time"].min()), SETS[name], STEPS)


def events_and_weights(y: pd.DataFrame, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row had an event by each time, and its weight for censoring there."""
    outcomes = any_event(y)
    steps, followed = kaplan_meier_estimator(outcomes["event"], outcomes["time"], reverse=True)
    followed, own = np.append(1.0, followed), outcomes["time"][:, None]
    had = outcomes["event"][:, None] & (own <= times)
    at_event = followed[np.searchsorted(steps, own)]
    return had, had / at_event + (own > times) / followed[np.searchsorted(steps, times, "right")]


def splits(X: pd.DataFrame, known: bool):
    """Tasks are numbered as they come in the shuffled rows, so each seed has its own folds."""
    if known:
        return KFold(FOLDS).split(X)
    folds = pd.factorize(X["task"])[0] % FOLDS
    return ((np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(FOLDS))


def labelled(X: pd.DataFrame, count: int) -> np.ndarray:
    """The first rows of each task, of those tasks that have others to score."""
    tasks = X.groupby("task")["task"]
    return ((tasks.cumcount() < count) & (tasks.transform("size") > count)).to_numpy()


class Breslow:
    """Cox's partial likelihood and baseline hazard, for scores from any model."""

    def __init__(self, y: pd.DataFrame) -> None:
        self.steps, self.at = np.unique(y["time"], return_inverse=True)
        self.events = (y["event"] != "0").to_numpy(float)

    def rises(self, scores: np.ndarray) -> np.ndarray:
        at_risk = np.cumsum(np.bincount(self.at, np.exp(scores))[::-1])[::-1]
        return np.bincount(self.at, self.events) / at_risk

    def objective(self, scores: np.ndarray, _) -> tuple[np.ndarray, np.ndarray]:
        expected = np.exp(scores) * np.cumsum(self.rises(scores))[self.at]
        return expected - self.events, expected

    def hazard(self, scores: np.ndarray, times) -> np.ndarray:
        cumulative = np.append(0, np.cumsum(self.rises(scores)))
        return cumulative[np.searchsorted(self.steps, times, "right")]

    def risks(self, scores: np.ndarray, new_scores: np.ndarray, times) -> np.ndarray:
        return -np.expm1(-np.outer(np.exp(new_scores), self.hazard(scores, times)))


def cox(Z, y, penalty: float) -> CoxPHSurvivalAnalysis:
    return CoxPHSurvivalAnalysis(alpha=penalty, ties="efron", tol=1e-6).fit(Z, any_event(y))


def cox_risks(Z, y, new, times, penalties=PENALTIES) -> dict:
    fits = {penalty: cox(Z, y, penalty) for penalty in penalties}
    return {k: Breslow(y).risks(fit.predict(Z), fit.predict(new), times) for k, fit in fits.items()}


def forest_risks(Z, y, new, times, leaves=LEAVES) -> dict:
    """Times are rounded up to a grid that holds those scored, as many make a forest slow."""
    shares = np.linspace(0, 1, STEPS)
    ends = np.union1d(times, np.quantile(y["time"], shares))
    rounded, found = y.assign(time=ends[np.searchsorted(ends, y["time"])]), {}
    for leaf in leaves:
        trees = 30 if leaves[1:] else 200
        forest = RandomSurvivalForest(trees, min_samples_leaf=leaf, random_state=0)
        spared = forest.fit(Z, any_event(rounded)).predict_survival_function(new, return_array=True)
        steps = np.searchsorted(forest.unique_times_, times, "right")
        found[leaf] = 1 - np.insert(spared, 0, 1.0, axis=1)[:, steps]
    return found


def boosted_risks(Z, y, new, times, settings=None) -> dict:
    """LightGBM with Cox's loss. A setting is the depth of the trees and their number."""
    counts = (12, 25, 50, 100, 200, 400, 800)
    settings, breslow, found = settings or [*product(DEPTHS, counts)], Breslow(y), {}
    for depth in {depth for depth, _ in settings}:
        options = {"max_depth": depth, "learning_rate": 0.05, "feature_fraction": 0.5}
        options |= {"bagging_fraction": 0.7, "bagging_freq": 1, "lambda_l2": 1.0}
        options |= {"objective": breslow.objective, "num_threads": 1, "verbose": -1}
        wanted = [trees for own, trees in settings if own == depth]
        booster = lightgbm.train(options, lightgbm.Dataset(Z), max(wanted))
        for trees in wanted:
            scores = (booster.predict(rows, num_iteration=trees) for rows in (Z, new))
            found[depth, trees] = breslow.risks(*scores, times)
    return found


PEERS = {"Cox": cox_risks, "forest": forest_risks, "boosting": boosted_risks}


def tuned(peer, Z, y, tasks, times):
    """The setting with the least score on held-out training tasks: one fold of many, else three."""
    had, followed = events_and_weights(y, times)
    folds, losses = [*GroupKFold(FOLDS).split(Z, groups=tasks)], Counter()
    for train, test in folds[: 1 if len(y) > LARGE_TABLE else FOLDS]:
        for setting, risks in peer(Z[train], y.iloc[train], Z[test], times).items():
            losses[setting] += np.sum(followed[test] * (had[test] - risks) ** 2)
    return min(losses, key=losses.get)


def frailty_risks(scores, X, y, train, seen, times) -> np.ndarray:
    """Cox's model with a gamma frailty for each task, learned from the rows `seen`."""
    rates, at = np.exp(scores), partial(Breslow(y.iloc[train]).hazard, scores[train])
    rows = pd.DataFrame({"observed": y["event"] != "0", "expected": rates * at(y["time"])})
    observed, expected = rows.iloc[train].groupby(X["task"]).sum().to_numpy(float).T

    def loss(log_shape: float) -> float:
        a = np.exp(log_shape)
        terms = a * log_shape - gammaln(a) + gammaln(a + observed)
        return -np.sum(terms - (a + observed) * np.log(a + expected))

    shape = np.exp(minimize_scalar(loss, bounds=(-2, 8)).x)
    own = shape + rows.iloc[seen].groupby(X["task"]).sum().reindex(X["task"]).fillna(0).to_numpy()
    return 1 - (1 + np.outer(rates, at(times)) / own[:, 1:]) ** -own[:, :1]


def peer_risks(data, name: str, seed: int) -> dict[tuple[str, str], np.ndarray]:
    """At known tasks, Cox's model has the penalty that was chosen last for new ones."""
    X, y = read(data, name, seed)
    times, features, found, chosen = grid(name, y), X.drop(columns="task"), {}, {}
    for known in (False, True):
        for train, test in splits(X, known):
            Z, risks = preparation().fit(features.iloc[train]).transform(features), {}
            given = Z[train], y.iloc[train]
            for key, peer in {} if known else PEERS.items():
                chosen[key] = tuned(peer, *given, X["task"].iloc[train], times)
                (risks["new", key],) = peer(*given, Z[test], times, [chosen[key]]).values()
            frailty = partial(frailty_risks, cox(*given, chosen["Cox"]).predict(Z), X, y, train)
            if known:
                risks["known", "frailty"] = frailty(train, times)[test]
            for count in () if known else LABELS:
                seen = test[labelled(X, count)[test]]
                risks[f"{count} labels", "frailty"] = frailty(seen, times)[test]
            for key, values in risks.items():
                found.setdefault(key, np.zeros((len(X), STEPS)))[test] = values
    return found


def measure(data, name: str, seed: int, theirs) -> dict[str, float]:
    X, y = read(data, name, seed)
    times, causes = grid(name, y), sorted(set(y["event"]) - {"0"})
    ours = {case: np.zeros((len(X), STEPS)) for case, _ in theirs}
    expected, seconds = np.zeros(len(causes)), np.zeros(2)
    model = MetaGPSurvival("task", reading="batch", random_state=seed)
    for train, test in splits(X, known=True):
        model.fit(X.iloc[train], y.iloc[train])
        ours["known"][test] = model.predict_risk(X.iloc[test], times)
    for train, test in splits(X, known=False):
        had = (y["event"] != "0") & (y["time"] <= np.median(y["time"][y["event"] != "0"]))
        for k, (each, labels) in enumerate([(model, y), (MetaGPClassifier("task"), had)]):
            start = time.process_time()
            each.fit(X.iloc[train], labels.iloc[train])
            seconds[k] += time.process_time() - start
        ours["new"][test] = model.predict_risk(X.iloc[test], times)
        expected += [model.predict_risk(X.iloc[test], times[-1:], cause=c).sum() for c in causes]
        for count in LABELS:
            if len(seen := test[labelled(X, count)[test]]):
                rest = test[X["task"].iloc[test].isin(X["task"].iloc[seen])]
                adapted = model.adapt(X.iloc[seen], y.iloc[seen])
                ours[f"{count} labels"][rest] = adapted.predict_risk(X.iloc[rest], times)

    had, followed = events_and_weights(y, times)

    def score(risks: np.ndarray, rows: np.ndarray) -> float:
        return np.mean((followed * (had - risks) ** 2)[rows])

    every = np.ones(len(X), dtype=bool)
    result = {"IBS": (own := score(ours["new"], every))}
    ratios = {peer: own / score(r, every) for (case, peer), r in theirs.items() if case == "new"}
    result |= {f"over {peer}": ratio for peer, ratio in ratios.items()}
    cases = {"known": every}
    for count in LABELS:
        seen = labelled(X, count)
        cases[f"{count} labels"] = X["task"].isin(X["task"][seen]).to_numpy() & ~seen
    for case, rows in cases.items():
        if rows.sum() >= 100:
            result[f"{case} over frailty"] = score(ours[case], rows) / score(
                theirs[case, "frailty"], rows
            )
    codes = y["event"].map({cause: k for k, cause in enumerate(["0", *causes])}).to_numpy()
    curves = CumIncidenceRight(y["time"].to_numpy(), codes)
    observed = (
        len(X) * np.array(curves.cinc)[:, np.searchsorted(curves.times, times[-1], "right") - 1]
    )
    result |= {"least O/E": min(observed / expected), "most O/E": max(observed / expected)}
    return result | {"fit over classifier's, a cause": seconds[0] / seconds[1] / len(causes)}


def main() -> None:
    given, rows = comparison(__doc__, tuple(SETS)).parse_args(), {}
    warnings.simplefilter("ignore")
    peers = Memory(given.cache, verbose=0).cache(peer_risks)
    for name in given.sets:
        cases = [(given.data, name, seed) for seed in seeds_of(given)]
        rows[name] = pd.DataFrame([measure(*case, peers(*case)) for case in cases]).mean()
    results = pd.DataFrame(rows).T.rename_axis("table")
    results.insert(4, "over best", results[[f"over {peer}" for peer in PEERS]].max(axis=1))
    results.loc["geometric mean"] = results.filter(like="over").apply(
        lambda r: geometric_mean(r.dropna())
    )
    print_table(results, digits=3)


if __name__ == "__main__":
    main()
