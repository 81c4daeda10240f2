"""The constants that shape a prediction.

A model keeps those that it was fitted with, so a change here alters no saved model's predictions.
"""

from dataclasses import dataclass

from tutelage.gp.inference import conditioning


@dataclass(frozen=True)
class PredictionSettings:
    # Whether a task is read coarsely, so that a reading gives no row back. A fit before format 3
    # is exact, and holds rows anyway.
    hides_rows: bool = True

    # A batch is read through a sample of its rows, the smaller the more sources there are.
    most_read: int = 4_096
    least_read: int = 256
    read_cells: int = 2**18
    # EM for the proportions of the mixture rule stops at this total change, or after these steps.
    em_tolerance: float = 1e-3
    em_steps: int = 50

    # A task's median is shrunk toward the population's, zero, by this many rows.
    median_prior_rows: float = 5.0
    # A batch with this many other rows gets half of the context's weight.
    fading_rows: float = 10.0
    # A member's experts, or its population, are left out below this weight.
    least_part: float = 0.005

    # Up to this many sources, every expert with more than the least weight is evaluated exactly.
    few_sources: int = 8
    least_weight: float = 1e-12
    # Among more, an expert with under this part of an equal share is left out.
    light_share: float = 0.05
    # Those under this weight keep their own means but share one covariance, the mean of a few.
    heavy_weight: float = 0.2
    most_averaged: int = 4
    # Past this many sources, a sample of the next size stands for them.
    many_sources: int = 256
    sampled_sources: int = 48
    # Under the mixture rule, new tasks of up to this many rows all draw on the same experts.
    small_task: int = 32

    # A copy of a source adds its private variance again to its intercept, to this extent.
    copy_level: float = 0.0
    # Labels may show that a task has changed, with this chance beforehand. Its level then moves by
    # this deviation in the latent value, or by as far as the labels say.
    change_chance: float = 0.05
    change_deviation: float = 1.0
    # Or its function does, by this many times its prior variance: as far as a fresh draw would.
    change_reach: float = 2.0
    # Labels update at most this many experts, and fewer as rows times experts passes the work.
    most_conditioned: int = 32
    least_conditioned: int = 8
    conditioning_work: int = 20_000
    # Past this many labels, the experts share one run of EP.
    many_labels: int = 500
    # Afterwards, those under this weight share one covariance.
    pooled_weight: float = 0.2
    # They reweigh the members by their evidence to this power, which falls past the next number.
    evidence_power: float = 1.0
    tempering_labels: float = 20.0
    ep_tolerance: float = conditioning.TOLERANCE
    ep_sweeps: int = conditioning.MOST_SWEEPS

    # The most unlabelled rows of one task that adapting keeps, and that a call adds to those.
    most_unlabelled: int = 1_024
    most_in_batch: int = 1_024
