"""What each objective of the M-step learns of the characters, and how its experts then score.

Every objective has the same priors, start, E-step and predictive equation (9). Each task is scored
by its own expert, beside a support vector machine that is fitted to that task's rows alone.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from benchmarks.folds import print_table
from benchmarks.published.experiments import KNOWN_CHARACTERS, draw
from benchmarks.published.scores import binormal_average_precision
from tutelage.gp.bases.kernel import length_scale_gradient, squared_exponential
from tutelage.gp.coupled import evidence
from tutelage.gp.coupled.evidence import Evidence, Gradient, Hyperparameters, SignedRows, Term
from tutelage.gp.coupled.learning import LogEvidence, Space, learn
from tutelage.outcomes.classes import Classes
from tutelage.preprocessing.training import read_training

MOST_STEPS = 200
HARDEST = ["c/e", "f/t"]


def labelled_term(covariance: np.ndarray, start: np.ndarray, signs: np.ndarray) -> Term:
    """The experts' part of the bound (15), over the N values that have labels."""
    return evidence.variational_term(covariance, start, partial(evidence.probit, signs))


def term_without_determinant(covariance: np.ndarray, start: np.ndarray, signs: np.ndarray) -> Term:
    means = labelled_term(covariance, start, signs).means
    return Term(means.value, means.weights @ means.weights.T / 2, means)


def full_bound(sources: SignedRows, hyper: Hyperparameters, near: Evidence | None) -> Evidence:
    """The bound (15) over all NM values.

    A value with no label adds nothing to the likelihood, so the means are those over N values. The
    determinant becomes |I + Kt ⊗ Kx| = Π (1 + λ μ), over the eigenvalues λ of Kx and μ of Kt.
    """
    found = evidence.log_evidence(sources, hyper, near, term_without_determinant)
    scaled = sources.inputs / hyper.length_scales
    kx = hyper.amplitude * squared_exponential(scaled, scaled)
    (λ, U), (μ, V) = np.linalg.eigh(kx), np.linalg.eigh(hyper.correlation)
    inverses = 1 / (1 + np.outer(λ, μ))
    by_kx, by_kt = U * (inverses @ μ) @ U.T / -2, V * (λ @ inverses) @ V.T / -2
    more = np.vdot(by_kx, kx), 0.0, length_scale_gradient(by_kx, kx, scaled, scaled), by_kt
    gradient = Gradient(*(a + b for a, b in zip(found.gradient, more, strict=True)))
    return found._replace(value=found.value + np.log(inverses).sum() / 2, gradient=gradient)


def one_amplitude(
    objective: LogEvidence, sources: SignedRows, hyper: Hyperparameters, near: Evidence | None
) -> Evidence:
    """The objective when the gate has the experts' amplitude, as in the paper."""
    found = objective(sources, hyper._replace(gate_amplitude=hyper.amplitude), near)
    experts, gate, *rest = found.gradient
    return found._replace(gradient=Gradient(experts + gate, 0.0, *rest))


labelled_bound = partial(evidence.log_evidence, experts_term=labelled_term)
OBJECTIVES = {
    "Bound over NM values, one amplitude": partial(one_amplitude, full_bound),
    "Bound over N values, one amplitude": partial(one_amplitude, labelled_bound),
    "Bound over N values, two amplitudes": labelled_bound,
    "Laplace, one amplitude": partial(one_amplitude, evidence.log_evidence),
    "Laplace, two amplitudes": evidence.log_evidence,
}


def compare(repeat: int, folder: Path) -> Iterator[dict]:
    train, test = draw(KNOWN_CHARACTERS, max(KNOWN_CHARACTERS.sizes), repeat, folder)
    rows = read_training(
        Classes, train.drop(columns="label"), train["label"], "task", precision=float
    )
    sources = SignedRows(rows.inputs, rows.tasks, 2.0 * rows.labels - 1)
    targets = [test[test["task"] == task] for task in rows.table.tasks]
    inputs = [rows.table.encoder(rows.table.schema.read(target)) for target in targets]

    def scores(chances: list[np.ndarray]) -> dict[str, float]:
        positive = [target["label"].to_numpy() == 1 for target in targets]
        each = pd.Series(map(binormal_average_precision, positive, chances), rows.table.tasks)
        return {"All tasks": each.mean(), **each[HARDEST]}

    space = Space(rows.inputs.shape[1], len(targets), ard=False, priors=True)
    for name, objective in OBJECTIVES.items():
        posterior, _ = learn(sources, space, MOST_STEPS, objective)
        yield {
            "Objective": name,
            **scores([posterior.expert_chances(x)[:, task] for task, x in enumerate(inputs)]),
            "Amplitude": posterior.amplitude,
            "Length scale": posterior.length_scales[0],
            "Mean size of a correlation": np.abs(
                posterior.correlation[np.triu_indices(len(targets), 1)]
            ).mean(),
        }
    own = [rows.tasks == task for task in range(len(targets))]
    machines = [SVC().fit(rows.inputs[chosen], rows.labels[chosen]) for chosen in own]
    yield {
        "Objective": "An SVM for each task",
        **scores(list(map(SVC.decision_function, machines, inputs))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.published.objectives", description=__doc__
    )
    parser.add_argument("data", type=Path, help="folder of the tables")
    parser.add_argument("--repeats", type=int, default=25)
    given = parser.parse_args()
    if given.repeats < 1:
        parser.error("--repeats must be at least 1")
    found = [row for repeat in range(given.repeats) for row in compare(repeat, given.data)]
    print_table(pd.DataFrame(found).groupby("Objective", sort=False).mean())


if __name__ == "__main__":
    main()
