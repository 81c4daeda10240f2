"""Our scores beside the paper's, as tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.folds import print_table
from benchmarks.published.experiments import EXPERIMENTS, Experiment
from benchmarks.published.trials import Correlations

METHODS = ["MTL", "Batch", "P2PGat", "MAP", "Pool", "Default"]
SCORES = {"binormal": "binormal average precision", "stepwise": "average precision", "auc": "AUC"}
KEYS = ["experiment", "score", "size", "method"]


def summarise(scores: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """By KEYS: our mean over repeats, its standard error and spread, and the paper's value."""
    long = scores.melt(["experiment", "size", "method"], list(SCORES), var_name="score")
    ours = long.groupby(KEYS)["value"].agg(
        ours="mean", error="sem", median="median", least="min", most="max", repeats="count"
    )
    figures = pd.DataFrame(
        {"experiment": experiment.name, "score": score, "figure": figure}
        for experiment in EXPERIMENTS
        for score, figure in experiment.figures.items()
    )
    plotted = pd.read_csv(folder / "cmtmc_published_results.csv").merge(figures)
    paper = plotted.rename(columns={"dpet": "size", "marker": "paper"}).set_index(KEYS)["paper"]
    return ours.join(paper)


def finished(results: pd.DataFrame) -> list[Experiment]:
    """The experiments of which a table of scores, or their summary, has any trial."""
    names = set(results.reset_index()["experiment"])
    return [experiment for experiment in EXPERIMENTS if experiment.name in names]


def print_scores(summary: pd.DataFrame) -> None:
    """Our means with the paper's values in brackets, or over every choice our median and range."""
    precision, auc, choices = {}, {}, {}
    for e in finished(summary):
        score = "auc" if e.auc_figure else "binormal"
        for size, methods in summary.loc[e.name, score].groupby("size"):
            title, methods = f"{e.title} × {size}", methods.droplevel("size")
            if e.auc_figure:
                auc[f"{title}, {'by class' if e.by_class else 'at random'}"] = _means(methods)
            elif e.every_choice:
                choices[f"{title}, {methods['repeats'].max()} choices"] = _ranges(methods)
                choices[f"{title}, the paper"] = methods["paper"].dropna().map("{:.2f}".format)
            elif size == max(e.sizes):
                precision[title] = _means(methods)
    _print(SCORES["binormal"], precision, METHODS)
    _print("median (range)", choices, METHODS)
    _print(SCORES["auc"], auc, METHODS)


def print_clusters(correlations: Correlations) -> None:
    """Whether Kt finds the clusters, where they are known."""
    rows = {
        f"{data.title}, {model}": _separation(repeats, data.clusters)
        for (model, data), repeats in correlations.items()
        if len(data.clusters) > 1
    }
    _print("Kt", rows, ["within clusters", "between", "repeats with no overlap"])


def _means(methods: pd.DataFrame) -> pd.Series:
    paper = methods["paper"].map(" ({:.3f})".format, na_action="ignore")
    return methods["ours"].map("{:.3f}".format) + paper.astype("string").fillna("")


def _ranges(methods: pd.DataFrame) -> pd.Series:
    return methods.apply("{0[median]:.2f} ({0[least]:.2f}–{0[most]:.2f})".format, axis=1)


def _separation(repeats: list[pd.DataFrame], clusters: tuple) -> dict[str, str]:
    cluster = {str(task): number for number, tasks in enumerate(clusters) for task in tasks}
    kt = np.array([repeat.loc[list(cluster), list(cluster)] for repeat in repeats])
    numbers = np.array(list(cluster.values()))
    together = numbers[:, None] == numbers
    within, between = kt[:, np.triu(together, 1)], kt[:, ~together]
    apart = np.sum(within.min(axis=1) > between.max(axis=1))
    return {
        "within clusters": f"{within.mean():.2f}",
        "between": f"{between.mean():.2f}",
        "repeats with no overlap": f"{apart} of {len(repeats)}",
    }


def _print(title: str, rows: dict, columns: list[str]) -> None:
    table = pd.DataFrame(map(dict, rows.values()), list(rows), columns).dropna(axis=1, how="all")
    if table.size:
        print_table(table.fillna("").rename_axis(index=title))
