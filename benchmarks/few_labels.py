"""Twenty labels at a new task, against pooled peers that get a Bayesian intercept for it."""

from functools import partial

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.special import expit, log_expit, logit, logsumexp, softmax
from scipy.stats import norm

from benchmarks.business import table_of
from benchmarks.folds import (
    FLOOR,
    comparison,
    folds,
    geometric_mean,
    loss,
    over_seeds,
    print_table,
    row_losses,
)
from benchmarks.peers import peer_probabilities
from tutelage import MetaGPClassifier

SETS = (
    *("stroke_country", "stroke_hospital", "rain_australia", "bank_marketing", "indo_rct"),
    *(
        "king_county_cut",
        "bikeshare_cut",
        "landmine",
        "heart",
        "defects",
        "contraception",
        "school",
    ),
)
LABELS, FEWEST_TEST_ROWS, DRAWS, MOST_TASKS = 20, 20, 2, 12  # the tasks are of one fold
INTERCEPTS = np.linspace(-6, 6, 241)
LOG_PRIORS = np.array([norm.logpdf(INTERCEPTS, 0, s) for s in np.geomspace(0.05, 3, 16)])
LOG_PRIORS -= logsumexp(LOG_PRIORS, axis=1, keepdims=True)


def log_likelihoods(log_odds, signs):
    """Of some rows' labels, at each intercept."""
    return log_expit(signs * (log_odds + INTERCEPTS[:, None])).sum(axis=1)


def best_prior(tasks):
    """The prior on intercepts under which these tasks' (log odds, signs) are likeliest."""
    evidence = sum(logsumexp(LOG_PRIORS + log_likelihoods(*task), axis=1) for task in tasks)
    return LOG_PRIORS[np.argmax(evidence)]


def peer_tasks(fold, probabilities):
    """Each held-out task's log odds and signs."""
    log_odds = logit(np.clip(probabilities[:, 1], FLOOR, 1 - FLOOR))
    signs = np.where(fold.y_test == np.unique(fold.y)[1], 1, -1)
    groups = fold.X_test.groupby("task").indices
    return {task: (log_odds[rows], signs[rows]) for task, rows in groups.items()}


def trials(fold, rng):
    """Some held-out tasks, each with positions of its labelled rows and of the rest."""
    sites = [site for site in fold.test_tasks() if len(site[1]) >= LABELS + FEWEST_TEST_ROWS]
    for index in rng.permutation(len(sites))[:MOST_TASKS]:
        for _ in range(DRAWS):
            yield *sites[index], *np.split(rng.permutation(len(sites[index][1])), [LABELS])


def compare(table, seed, peers, fitted=None):
    cut, rng, results = list(folds(table, seed)), np.random.default_rng(seed), []
    scores = {
        name: [peer_tasks(fold, found[name]) for fold, found in zip(cut, peers, strict=True)]
        for name in peers[0]
    }
    for k, fold in enumerate(cut):
        model = (
            fitted[k] if fitted else MetaGPClassifier("task", random_state=seed).fit(fold.X, fold.y)
        )
        # A peer's prior comes from its errors on the tasks of the other folds.
        priors = {
            name: best_prior(task for j, own in enumerate(tasks) if j != k for task in own.values())
            for name, tasks in scores.items()
        }
        for X, y, few, rest in trials(fold, rng):
            adapted = model.adapt(X).adapt(X.iloc[few], y.iloc[few])
            losses = {"Tutelage": loss(adapted, X.iloc[rest], y.iloc[rest])}
            for name, tasks in scores.items():
                log_odds, signs = tasks[k][X["task"].iloc[0]]
                posterior = softmax(priors[name] + log_likelihoods(log_odds[few], signs[few]))
                p = expit(log_odds[rest, None] + INTERCEPTS) @ posterior
                losses[name] = row_losses(np.c_[1 - p, p], model.classes_, y.iloc[rest]).mean()
            results.append(losses)
    mean = pd.DataFrame(results).mean()
    best = mean.drop("Tutelage").min()
    return pd.Series(
        {"Tutelage": mean["Tutelage"], "best peer": best, "over it": mean["Tutelage"] / best}
    )


def main() -> None:
    given = comparison(__doc__, SETS).parse_args()
    peers = Memory(given.cache, verbose=0).cache(peer_probabilities)

    def measure(name, seed):
        return compare(table_of(given.data, name, seed), seed, peers(given.data, name, seed, False))

    results = pd.DataFrame(
        {name: over_seeds(given, partial(measure, name)) for name in given.sets}
    ).T
    results.loc["geometric mean"] = results[["over it"]].apply(geometric_mean)
    print_table(results)


if __name__ == "__main__":
    main()
