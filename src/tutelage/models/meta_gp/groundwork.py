"""The plain kernel, and what is learned with it for every member: repeats, parents and noise."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller

import numpy as np

from tutelage._words import listed, notice
from tutelage.gp.bases.base import Basis
from tutelage.gp.inference.dispersion import Noise
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.sampling import even_sample
from tutelage.gp.training.kernel_fit import (
    KernelFit,
    first_basis,
    go_on_under,
    learn_kernel,
    learn_noise,
)
from tutelage.gp.training.nesting_fit import fit_nesting
from tutelage.gp.training.repeats_fit import find_units, fit_correlation
from tutelage.gp.training.sources import MOST_SAMPLE, Sources
from tutelage.models.meta_gp.all_rows import Sampled
from tutelage.models.meta_gp.parents import Parents, family_tree
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.training import Training

LEAST_OF_SOURCE = 8  # rows, on average, from which the parents are learned


@dataclass(frozen=True)
class Groundwork:
    fit: KernelFit
    rows: Sampled  # discounted for repeats, offset by parents, and scaled for noise
    repeats: Repeats | None
    parents: Parents | None
    noise: Noise


def lay_groundwork(
    training: Training,
    sources: Sources,
    rows: Sampled,
    points: int,
    rank: int,
    rng: np.random.Generator,
) -> Groundwork:
    table, likelihood = training.table, training.table.outcome.likelihood
    measured = np.flatnonzero(table.encoder.numeric)

    def kernel_of(own: Sources) -> KernelFit:
        given = likelihood, own.inputs, own.rows, own.observations
        return learn_kernel(*given, measured=measured, rank=rank, points=points, rng=rng)

    if repeats := _repeats(table, rows, kernel_of):
        rows = rows.changed(methodcaller("discounted", repeats))

    parents = None
    if table.schema.parents:
        # A parent's level is known no better than its tasks agree, so every source gives rows.
        size = max(MOST_SAMPLE, LEAST_OF_SOURCE * sources.rows.count)
        even = sources.at(even_sample(sources.rows.tasks, size, rng)).tempered()
        even = even.discounted(repeats) if repeats else even
        owners = family_tree(table.tasks)[1]

        def parents_in(basis: Basis) -> Parents:
            return Parents(table.tasks, fit_nesting(likelihood, basis, even, owners))

        # Parents come first, lest the kernel learn to tell them apart by their descriptors.
        rough = parents_in(first_basis(rows.sample.inputs, points, rng))
        fit = kernel_of(rows.sample.raised(rough.offsets))
        parents = parents_in(fit.basis)
        rows = rows.changed(methodcaller("raised", parents.offsets))
        go_on_under(fit, rows.sample.observations.offsets)
    else:
        fit = kernel_of(rows.sample)

    if noise := learn_noise(fit):
        rows = rows.changed(methodcaller("with_noise", noise))
    return Groundwork(fit, rows, repeats, parents, noise)


def _repeats(
    table: TableEncoder, rows: Sampled, kernel_of: Callable[[Sources], KernelFit]
) -> Repeats | None:
    encoder = table.encoder
    indicators = np.flatnonzero([item.level is not None for item in encoder.inputs])
    found = find_units(rows.sample, rows.everything.sizes, encoder.plain_numbers, indicators)
    if repeats := found and fit_correlation(rows.sample, found, kernel_of):
        notice(
            f"Rows that agree in {listed(table.names_of(repeats.fixed))} seem to be of one unit, "
            "such as a patient, so they count for less, and every unit is predicted as new. To "
            "predict more rows of the same units, give their id as a category."
        )
    return repeats
