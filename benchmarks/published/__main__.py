"""Rerun the experiments of Skolidis and Sanguinetti (2012), and set their values beside ours.

Each finished trial is kept under OUTPUT/MODEL, so a run resumes where it stopped. The tables and
figures cover the trials of earlier runs too. To run one model afresh, delete its folder.
"""

import argparse
from pathlib import Path

from sklearn.utils.parallel import Parallel, delayed

from benchmarks.published import figures, results, trials
from benchmarks.published.experiments import SETS
from tutelage._progress import shown, track


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.published", description=__doc__)
    parser.add_argument("data", type=Path, help="folder of the tables and the paper's values")
    parser.add_argument("--output", type=Path, default=Path("published-results"))
    parser.add_argument("--repeats", type=int, default=25)
    parser.add_argument("--models", nargs="+", choices=trials.MODELS, default=trials.MODELS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, help="which tables")
    parser.add_argument("--jobs", type=int, default=1, help="trials to run at once")
    given = parser.parse_args()
    if given.repeats < 1:
        parser.error("--repeats must be at least 1")

    planned = list(trials.plan(given.repeats))
    waiting = [
        trial
        for trial in planned
        if trial.model in given.models
        and trial.experiment.data.name in given.sets
        and not trial.path(given.output).exists()
    ]
    jobs = (delayed(trials.run)(trial, given.data, given.output) for trial in waiting)
    with shown():
        list(track(Parallel(given.jobs, return_as="generator")(jobs), "Trials", len(waiting)))
    done = [trial for trial in planned if trial.path(given.output).exists()]
    report(done, given.data, given.output)


def report(done: list[trials.Trial], folder: Path, output: Path) -> None:
    summary = results.summarise(trials.read_scores(done, output), folder)
    summary.to_csv(output / "scores.csv", float_format="%.4f")
    results.print_scores(summary)
    if correlations := trials.read_correlations(done, output):
        figures.draw_curves(summary, output / "published-curves.png")
        results.print_clusters(correlations)
        figures.draw_correlations(correlations, output / "published-correlations.png")


if __name__ == "__main__":
    main()
