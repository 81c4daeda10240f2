"""Running one repeat of one experiment for one model, and keeping its result in a file."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

import tutelage
from benchmarks.published.experiments import EXPERIMENTS, Data, Experiment, draw
from benchmarks.published.scores import task_scores
from tutelage._files import replacing

MODELS = ("published", "default")
RULES = {"Batch": "batch", "P2PGat": "pointwise", "MAP": "map"}

Correlations = dict[tuple[str, Data], list[pd.DataFrame]]  # by model and table


@dataclass(frozen=True)
class Trial:
    model: str
    experiment: Experiment
    size: int
    repeat: int

    def path(self, output: Path) -> Path:
        return output / self.model / f"{self.experiment.name}-{self.size}-{self.repeat}.json"


def plan(repeats: int) -> Iterator[Trial]:
    for experiment in EXPERIMENTS:
        count = len(experiment.choices) if experiment.every_choice else repeats
        for repeat, size in product(range(count), experiment.sizes):
            yield Trial("published", experiment, size, repeat)
            # The curves of the known tasks are the paper's methods alone.
            if experiment.sources or size == max(experiment.sizes):
                yield Trial("default", experiment, size, repeat)


def run(trial: Trial, folder: Path, output: Path) -> None:
    train, test = draw(trial.experiment, trial.size, trial.repeat, folder)
    with warnings.catch_warnings(action="ignore", category=tutelage.UnfamiliarValueWarning):
        model, chances = _fit_and_predict(trial, train, test.drop(columns="label"))
    positive = test["label"].to_numpy() == 1
    scores = [
        {"method": method, "task": task, **task_scores(positive[rows], chance[rows, 1])}
        for method, chance in chances.items()
        for task, rows in test.groupby("task").indices.items()
    ]
    result = {"scores": scores, "correlation": model.task_correlation_.to_dict()}
    trial.path(output).parent.mkdir(parents=True, exist_ok=True)
    with replacing(trial.path(output)) as stream:
        stream.write(json.dumps(result).encode())


def _fit_and_predict(trial: Trial, train: pd.DataFrame, test: pd.DataFrame) -> tuple:
    """The fitted model, and the probabilities of each method that it stands for."""
    X, y, kernel = train.drop(columns="label"), train["label"], trial.experiment.data.kernel
    unseen = test.assign(task="new " + test["task"])
    if trial.model == "default":
        model = tutelage.MetaGPClassifier("task", reading="batch", random_state=0).fit(X, y)
        return model, {"Default": model.predict_proba(unseen)}
    model = tutelage.CMTMCClassifier("task", kernel=kernel).fit(X, y)
    chances = {
        name: model.set_params(gating=rule).predict_proba(unseen) for name, rule in RULES.items()
    }
    pool = tutelage.CMTMCClassifier(kernel=kernel).fit(X.drop(columns="task"), y)
    chances["Pool"] = pool.predict_proba(test.drop(columns="task"))
    if trial.experiment.sources is None:
        chances["MTL"] = model.predict_proba(test)
    return model, chances


def read_scores(trials: list[Trial], output: Path) -> pd.DataFrame:
    """A row for each experiment, size, method and repeat: the mean over its target tasks."""
    rows = [
        {"experiment": trial.experiment.name, "size": trial.size, "repeat": trial.repeat, **row}
        for trial in trials
        for row in _read(trial, output)["scores"]
    ]
    keys = ["experiment", "size", "method", "repeat"]
    return pd.DataFrame(rows).groupby(keys, as_index=False).mean(numeric_only=True)


def read_correlations(trials: list[Trial], output: Path) -> Correlations:
    """Each repeat's Kt, with every task a source, at the largest size."""
    found = {}
    for trial in trials:
        if trial.experiment.sources is None and trial.size == max(trial.experiment.sizes):
            repeats = found.setdefault((trial.model, trial.experiment.data), [])
            repeats.append(pd.DataFrame(_read(trial, output)["correlation"]))
    return found


def _read(trial: Trial, output: Path) -> dict:
    return json.loads(trial.path(output).read_text())
