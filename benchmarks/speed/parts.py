"""The comparisons. Each prints Markdown: what it measured, then each target beside its figure."""

import operator
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat

import pandas as pd

from benchmarks.folds import print_table
from benchmarks.speed import corners as slow
from benchmarks.speed import methods
from benchmarks.speed.measure import fit_and_predict, isolated, lmc_curve, one_new_task
from benchmarks.speed.problems import Clustered, Landmine
from benchmarks.speed.sweep import sweep_rates

EPOCHS = (1, 2, 3, 5, 10, 20, 30, 40)
RELATIONS = {"at least": operator.ge, "at most": operator.le, "below": operator.lt}
BOOSTERS = {"LightGBM": methods.lightgbm, "GPBoost": methods.GPBoost, "CatBoost": methods.catboost}


def variational(options):
    """Known tasks, beside GPyTorch's variational multi-task GP."""
    problem = Landmine(options.data, scaled(10_000, options))
    tuned = {"LightGBM, tuned": methods.TunedLightGBM}
    runs = run_each({"Tutelage": methods.tutelage, **BOOSTERS, **tuned}, problem)
    curve = isolated(lmc_curve, problem, EPOCHS)
    runs |= {f"GPyTorch LMC, epoch {epoch}": run for epoch, run in curve.items()}
    print_runs(f"Landmine, {problem.rows:,} rows", runs)
    ours, last = runs["Tutelage"], curve[max(EPOCHS)]
    print_targets(
        ("GPyTorch's fit time over ours", last.fit / ours.fit, "at least", 55),
        ("Our fit time over LightGBM's", ours.fit / runs["LightGBM"].fit, "at most", 5),
        ("Our fit time over its search's", ours.fit / runs["LightGBM, tuned"].fit, "below", 1),
        ("Our fit time over GPBoost's", ours.fit / runs["GPBoost"].fit, "below", 1),
        ("Our fit time over CatBoost's", ours.fit / runs["CatBoost"].fit, "below", 1),
        ("Our log loss over GPyTorch's", ours.loss / last.loss, "at most", 1),
    )
    level = next((run for run in curve.values() if run.loss <= ours.loss), None)
    if level is None:
        print("GPyTorch does not reach our log loss at any of these epochs.\n")
    else:
        print(
            f"GPyTorch first shows our log loss after {level.fit / ours.fit:.1f} times our fit.\n"
        )


def exact(options):
    """Known tasks, beside scikit-learn's dense GP."""
    problem = Landmine(options.data, scaled(2_000, options))
    contenders = {"Tutelage": methods.tutelage, "scikit-learn GP": methods.exact_gp, **BOOSTERS}
    runs = run_each(contenders, problem)
    print_runs(f"Landmine, {problem.rows:,} rows", runs)
    ours, dense, *_ = runs.values()
    print_targets(
        ("scikit-learn's fit time over ours", dense.fit / ours.fit, "at least", 50),
    )


def million(options):
    """A thousand tasks of a thousand rows, tested on a hundred new ones."""
    tasks = scaled(100, options)
    small, large = Clustered(tasks, new_tasks=tasks), Clustered(10 * tasks, new_tasks=tasks)
    contenders = {"Tutelage": methods.tutelage, "Pooled LightGBM": methods.pooled_lightgbm}
    runs = {
        f"{name}, {problem.tasks * problem.rows:,} rows": run
        for problem in (small, large)
        for name, run in run_each(contenders, problem).items()
    }
    print_runs("Clustered tasks", runs)
    tenth, _, ours, trees = runs.values()
    print_targets(
        ("Fit time, for ten times the rows and tasks", ours.fit / tenth.fit, "at most", 12),
        ("Our fit time over LightGBM's", ours.fit / trees.fit, "at most", 2.5),
        ("Peak memory, GiB", ours.peak / 1024, "at most", 0.7),
        ("Our log loss over LightGBM's, on new tasks", ours.loss / trees.loss, "below", 0.8),
        (f"Predicting {tasks} new tasks, over the fit", ours.predict / ours.fit, "below", 0.1),
    )


def batch(options):
    """One new task of up to a million rows."""
    problem = Clustered(scaled(100, options))
    sizes = [scaled(rows, options) for rows in (100_000, 300_000, 1_000_000)]
    costs = isolated(one_new_task, problem, sizes)
    print_rows(
        ["Rows in one new task", "Predict, s", "Most allocated at once, MiB"],
        [(f"{n:,}", f"{s:.2f}", f"{mib:,.0f}") for n, (s, mib) in zip(sizes, costs, strict=True)],
    )
    per_row = (costs[-1][1] - costs[-2][1]) * 2**20 / (sizes[-1] - sizes[-2])
    own = 8 * (1 + problem.features + problem.classes)
    print(f"Each further row takes {per_row:.0f} bytes. Its own input and output take {own}.\n")


def growth(options):
    """Classes, features and small tasks, each grown with the rest held fixed."""
    tasks, small = scaled(20, options), max(100, scaled(5_000, options))
    series = {
        "classes": {n: Clustered(tasks, classes=n, new_tasks=10) for n in (2, 11)},
        "features": {n: Clustered(tasks, features=n, new_tasks=10) for n in (20, 200)},
        "tasks, of equal rows in all": {
            n: Clustered(n, rows=20 * small // n) for n in (small // 50, small)
        },
    }
    problems = {f"{n:,} {unit}": p for unit, sizes in series.items() for n, p in sizes.items()}
    runs = {name: isolated(fit_and_predict, methods.tutelage, p) for name, p in problems.items()}
    print_runs("Clustered tasks", runs)
    two, eleven, narrow, wide, few, many = runs.values()
    print_targets(
        ("Fit time, eleven classes over two", eleven.fit / two.fit, "at most", 6),
        ("Predicting, likewise", eleven.predict / two.predict, "at most", 6),
        ("Fit time, for ten times the features", wide.fit / narrow.fit, "at most", 10),
        ("Fit time, for fifty times the tasks", many.fit / few.fit, "at most", 2),
        ("Peak memory there, GiB", many.peak / 1024, "at most", 1),
    )


def corners(options):
    """Awkward uses, beside another checkout if one is given."""
    cases = {
        "Predicting {:,} new tasks of five rows": (slow.many_small_tasks, 20_000),
        "Predicting 1,000 rows after {:,} labels": (slow.many_labels, 20_000),
        "A lesson of {:,} rows from 2,000": (slow.long_lesson, 200),
        "Fitting {:,} classes to 3,000 rows": (slow.many_classes, 30),
        "Predicting ten rows of {:,} columns": (slow.many_columns, 2_000),
    }
    rows = []
    for name, (case, count) in cases.items():
        count = scaled(count, options)
        ours = isolated(case, count)
        other = isolated(case, count, source=options.against) if options.against else float("nan")
        rows.append((name.format(count), ours, other, other / ours))
    print_rows(["Use", "Seconds", "The other checkout's", "Times faster"], rows)


def cores(options):
    """A large fit on one thread and on two."""
    problem = Clustered(scaled(1000, options), new_tasks=2)
    runs = run_each({f"n_jobs={n}": partial(methods.tutelage, n) for n in (1, 2)}, problem)
    print_runs(f"{problem.tasks * problem.rows:,} rows", runs)
    one, two = runs.values()
    print_targets(("Fit time, on one thread over two", one.fit / two.fit, "at least", 1.6))


def sweep(options):
    """The inner sweep, as a share of the rate at which this machine multiplies matrices."""
    tasks = scaled(100, options)
    rates = {
        f"{size} basis functions, {dtype}": isolated(sweep_rates, tasks, size, dtype)
        for dtype in ("float32", "float64")
        for size in (96, 128, 256)
    }
    print_table(pd.DataFrame(rates).T.rename_axis(f"{tasks} tasks of 1,000 rows"), digits=2)


def startup(options):
    """The command's help, beside the imports that it must not wait for."""
    imports = "import sklearn, matplotlib.figure"
    commands = {
        "tutelage --help": [Path(sys.executable).with_name("tutelage"), "--help"],
        f'python -c "{imports}"': [sys.executable, "-c", imports],
    }
    rows = [(f"`{name}`", f"{command_seconds(words):.2f}") for name, words in commands.items()]
    print_rows(["Command", "Median of five, s"], rows)


def command_seconds(words):
    return median(repeat(lambda: subprocess.run(words, check=True, capture_output=True), number=1))


def scaled(count, options):
    return max(2, round(count * options.scale))


def run_each(contenders, problem):
    return {name: isolated(fit_and_predict, method, problem) for name, method in contenders.items()}


def print_runs(title, runs):
    print_rows(
        [title, "Fit, s", "Predict, s", "Log loss", "Peak memory, MiB"],
        [(name, r.fit, r.predict, f"{r.loss:.4f}", f"{r.peak:,.0f}") for name, r in runs.items()],
    )


def print_targets(*targets):
    print_rows(
        ["Measure", "Figure", "Target", "Met"],
        [
            (what, f"{x:.3g}", f"{word} {limit}", "yes" if RELATIONS[word](x, limit) else "**no**")
            for what, x, word, limit in targets
        ],
    )


def print_rows(header, rows):
    print_table(pd.DataFrame(rows, columns=header).set_index(header[0]), digits=2)
