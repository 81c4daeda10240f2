"""Teaching a class: its growth in time, and what probes and groups gain on simulated pupils."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.folds import print_table
from benchmarks.teaching_speed import timed
from tutelage import teaching as t

COST = 0.05
TARGET = np.array([0.1, 0.3, 0.6])
CANDIDATES, PUPILS, PROBES = 100, 200, (5, 20)
CLASS, GROUPS = 30, (1, 2, 4)


def categorical(rng: np.random.Generator) -> t.DirichletCategorical:
    """A pupil whose prior is worth from 3 to 30 examples, evenly in the log."""
    return t.DirichletCategorical(rng.dirichlet([2, 2, 2]) * 3 * 10 ** rng.random())


# For each kind: a random pupil, the target and the effort.
KINDS = {
    "BetaBernoulli": (lambda rng: t.BetaBernoulli(*rng.uniform(1, 10, 2)), 0.3, {"cost": COST}),
    "DirichletCategorical": (categorical, TARGET, {"cost": COST}),
    "NormalMean": (lambda rng: t.NormalMean(rng.normal(size=3), 1, 1), TARGET, {"cost": COST}),
    "NormalInverseWishart": (
        lambda rng: t.NormalInverseWishart(rng.normal(size=2), rng.uniform(1, 3), 4, 1),
        ([0, 0], 1),
        {"size": 20},
    ),
    "BayesianRegression": (
        lambda rng: t.BayesianRegression(rng.normal(size=2), 1, 1, max_norm=1, max_response=10),
        [1, -1],
        {"size": 40},
    ),
}


def growth() -> pd.DataFrame:
    rows = {}
    for kind, (pupil, target, effort) in KINDS.items():
        rng = np.random.default_rng(0)
        pupils = [pupil(rng) for _ in range(1_000)]
        for goal in ("mean", "worst"):
            job = partial(teach_class, target=target, goal=goal, **effort)
            (_, small), (lesson, large) = (timed(partial(job, pupils[:n])) for n in (100, 1_000))
            rows[f"`{kind}`, {goal}"] = {
                "100 pupils": small,
                "1,000 pupils": large,
                "ratio": f"{large / small:.1f}",
                "above the bound": f"{lesson.impedance - lesson.lower_bound:.1g}",
            }
    return pd.DataFrame(rows).T.rename_axis("pupils and goal")


def teach_class(pupils: list, target, goal: str, **effort) -> t.ClassLesson:
    return t.teach(t.Classroom(pupils, goal=goal), target, **effort, time_limit=None)


def unknown_prior() -> pd.DataFrame:
    """The pupils and the teacher's candidates are separate draws from one population."""
    rng, teach = np.random.default_rng(0), partial(t.teach, target=TARGET, cost=COST)
    room = t.Classroom([categorical(rng) for _ in range(CANDIDATES)])
    average = t.DirichletCategorical(np.mean([pupil.alpha for pupil in room.learners], axis=0))
    shared = {"the average prior": teach(average), "the class": teach(room)}
    scores = []
    for pupil in (categorical(rng) for _ in range(PUPILS)):
        guesses = rng.choice(len(TARGET), max(PROBES), p=pupil.alpha / pupil.alpha.sum())
        probed = {f"the class, after {n} probes": teach(room.probed(guesses[:n])) for n in PROBES}
        lessons = shared | probed | {"the true prior": teach(pupil)}
        score = partial(t.impedance, pupil, TARGET, cost=COST)
        scores.append({name: score(lesson.examples) for name, lesson in lessons.items()})
    table = pd.DataFrame(scores)
    gains = table.rsub(table["the average prior"], axis=0)
    gain = [f"{mean:.2f} ± {sem:.2f}" for mean, sem in zip(gains.mean(), gains.sem(), strict=True)]
    summary = {"mean impedance": table.mean(), "90th percentile": table.quantile(0.9)}
    return pd.DataFrame(summary | {"gain on the average prior": gain}).rename_axis("lesson for")


def in_groups() -> pd.DataFrame:
    rng, rows = np.random.default_rng(1), {}
    pupils = [categorical(rng) for _ in range(CLASS)]
    for goal in ("mean", "worst"):
        split = partial(t.teach_in_groups, t.Classroom(pupils, goal=goal), TARGET, cost=COST)
        results = {f"{k} group{'s' * (k > 1)}": split(k, time_limit=None) for k in GROUPS}
        rows[goal] = {name: result.impedance for name, result in results.items()}
        (whole,) = results["1 group"].lessons
        rows[goal]["a lesson each"] = whole.impedance - whole.regret
    return pd.DataFrame(rows).T.rename_axis("goal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not read: every problem is generated")
    parser.parse_args()
    with threadpool_limits(1):
        print_table(unknown_prior(), digits=2)
        print_table(in_groups(), digits=2)
        print_table(growth())


if __name__ == "__main__":
    main()
