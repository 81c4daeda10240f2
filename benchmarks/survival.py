"""The integrated Brier score of times to an event, against scikit-survival's models."""

import time
import warnings

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.optimize import minimize_scalar
from scipy.special import gammaln
from sklearn.model_selection import GroupKFold, KFold
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.survfunc import CumIncidenceRight

from benchmarks.folds import geometric_mean, parser, print_table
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


def read(data, name: str, most: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_csv(data / f"{name}.csv.gz", dtype={"task": str, "event": str})
    table = table.sample(min(len(table), most), random_state=seed, ignore_index=True)
    return table.drop(columns=["time", "event", "parent"], errors="ignore"), table[
        ["time", "event"]
    ]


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
    return KFold(FOLDS).split(X) if known else GroupKFold(FOLDS).split(X, groups=X["task"])


def labelled(X: pd.DataFrame, count: int) -> np.ndarray:
    """The first rows of each task, of those tasks that have others to score."""
    tasks = X.groupby("task")["task"]
    return ((tasks.cumcount() < count) & (tasks.transform("size") > count)).to_numpy()


def frailty_risks(cox, Z, X, y, train, seen, times) -> np.ndarray:
    """Cox's model with a gamma frailty for each task, learned from the rows `seen`."""
    rates, base = np.exp(cox.predict(Z)), cox.cum_baseline_hazard_
    at = lambda t: np.append(0, base.y)[np.searchsorted(base.x, t, "right")]  # noqa: E731
    rows = pd.DataFrame({"observed": y["event"] != "0", "expected": rates * at(y["time"])})
    observed, expected = rows.iloc[train].groupby(X["task"]).sum().to_numpy(float).T

    def loss(log_shape: float) -> float:
        a = np.exp(log_shape)
        terms = a * log_shape - gammaln(a) + gammaln(a + observed)
        return -np.sum(terms - (a + observed) * np.log(a + expected))

    shape = np.exp(minimize_scalar(loss, bounds=(-2, 8)).x)
    own = shape + rows.iloc[seen].groupby(X["task"]).sum().reindex(X["task"]).fillna(0).to_numpy()
    return 1 - (1 + np.outer(rates, at(times)) / own[:, 1:]) ** -own[:, :1]


def peer_risks(data, name: str, most: int, seed: int) -> dict[tuple[str, str], np.ndarray]:
    X, y = read(data, name, most, seed)
    times, found = grid(name, y), {}
    for known in (False, True):
        for train, test in splits(X, known):
            features = X.drop(columns="task")
            Z = preparation().fit(features.iloc[train]).transform(features)
            given = Z[train], any_event(y)[train]
            cox = CoxPHSurvivalAnalysis(alpha=1.0, ties="efron").fit(*given)
            risks = {}
            if known:
                risks["known", "frailty"] = frailty_risks(cox, Z, X, y, train, train, times)[test]
            else:
                forest = RandomSurvivalForest(50, min_samples_leaf=15, random_state=seed)
                boosting = GradientBoostingSurvivalAnalysis(
                    n_estimators=60, subsample=0.5, random_state=seed
                )
                peers = {"Cox": cox, "forest": forest.fit(*given), "boosting": boosting.fit(*given)}
                for key, peer in peers.items():
                    spared = peer.predict_survival_function(Z[test], return_array=True)
                    steps = np.searchsorted(peer.unique_times_, times, "right")
                    risks["new", key] = 1 - np.insert(spared, 0, 1.0, axis=1)[:, steps]
                for count in LABELS:
                    seen = test[labelled(X, count)[test]]
                    updated = frailty_risks(cox, Z, X, y, train, seen, times)
                    risks[f"{count} labels", "frailty"] = updated[test]
            for key, values in risks.items():
                found.setdefault(key, np.zeros((len(X), STEPS)))[test] = values
    return found


def measure(data, name: str, most: int, seed: int, theirs) -> dict[str, float]:
    X, y = read(data, name, most, seed)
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
    result |= {f"over {peer}": r for peer, r in ratios.items()} | {
        "over best": max(ratios.values())
    }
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
    options = parser(__doc__, tuple(SETS))
    options.add_argument("--rows", type=int, default=2_000, help="the most rows of a table")
    options.add_argument("--cache", help="a folder that keeps the peers' predictions")
    given, rows = options.parse_args(), {}
    warnings.simplefilter("ignore")
    peers = Memory(given.cache, verbose=0).cache(peer_risks)
    for name in given.sets:
        case = given.data, name, given.rows, given.seed
        rows[name] = measure(*case, peers(*case))
    results = pd.DataFrame(rows).T.rename_axis("table")
    results.loc["geometric mean"] = results.filter(like="over").apply(
        lambda r: geometric_mean(r.dropna())
    )
    print_table(results, digits=3)


if __name__ == "__main__":
    main()
