"""Our scores beside the paper's, as tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.folds import print_table
from benchmarks.published.experiments import EXPERIMENTS, HEADLINE, Experiment
from benchmarks.published.trials import Correlations

METHODS = ["MTL", "Batch", "P2PGat", "MAP", "Pool", "Default"]
SCORES = {"binormal": "binormal average precision", "stepwise": "average precision", "auc": "AUC"}
GAPS = [
    ("Batch", "MTL"),
    ("Batch", "P2PGat"),
    ("Batch", "Pool"),
    ("Batch", "Batch, no priors"),
    ("Default", "Batch"),
]
KEYS = ["experiment", "score", "size", "method"]


def summarise(scores: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """By KEYS: our mean over repeats, its standard error, the repeats, and the paper's value."""
    long = scores.melt(["experiment", "size", "method"], list(SCORES), var_name="score")
    ours = long.groupby(KEYS)["value"].agg(ours="mean", error="sem", repeats="count")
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
    """Our means, with the paper's values in brackets."""
    summary = summary[summary.index.isin(METHODS, level="method")]
    largest = [(e, max(e.sizes)) for e in finished(summary)]
    landmine = [(e, size) for e in finished(summary) if e.auc_figure for size in e.sizes]
    for score, cases in (("auc", landmine), ("binormal", largest), ("stepwise", largest)):
        rows = {
            f"{experiment.title} × {size}": _cells(summary.loc[experiment.name, score, size])
            for experiment, size in cases
            if (experiment.name, score, size) in summary.index
        }
        _print(SCORES[score], rows, [*METHODS, "repeats"])


def print_gaps(scores: pd.DataFrame) -> None:
    """The differences on which the paper's findings rest, paired by repeat."""
    rows = {
        f"{e.title} × {max(e.sizes)}, {SCORES[score]}": _gaps(scores, e, score)
        for e in finished(scores)
        if e.sources is None or e == HEADLINE
        for score in (["auc"] if e == HEADLINE else ["binormal", "stepwise"])
    }
    _print("difference ± standard error", rows, [f"{a} − {b}" for a, b in GAPS])


def print_clusters(correlations: Correlations) -> None:
    """Whether Kt finds the clusters, where they are known."""
    rows = {
        f"{data.title}, {model}": _separation(repeats, data.clusters)
        for (model, data), repeats in correlations.items()
        if len(data.clusters) > 1
    }
    _print("Kt", rows, ["within clusters", "between", "repeats with no overlap"])


def _cells(methods: pd.DataFrame) -> dict[str, str]:
    paper = methods["paper"].map(" ({:.3f})".format, na_action="ignore")
    cells = methods["ours"].map("{:.3f}".format) + paper.astype("string").fillna("")
    counts = methods["repeats"].reindex(METHODS).dropna().unique()
    return {**cells, "repeats": ", ".join(f"{count:.0f}" for count in counts)}


def _gaps(scores: pd.DataFrame, experiment: Experiment, score: str) -> dict[str, str]:
    chosen = (scores["experiment"] == experiment.name) & (scores["size"] == max(experiment.sizes))
    wide = scores[chosen].pivot(index="repeat", columns="method", values=score)
    gaps = {f"{a} − {b}": wide[a] - wide[b] for a, b in GAPS if a in wide and b in wide}
    return {name: f"{gap.mean():+.3f} ± {gap.sem():.3f}" for name, gap in gaps.items()}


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


def _print(title: str, rows: dict[str, dict[str, str]], columns: list[str]) -> None:
    table = pd.DataFrame(list(rows.values()), list(rows), columns).dropna(axis=1, how="all")
    if table.size:
        print_table(table.fillna("").rename_axis(index=title))
