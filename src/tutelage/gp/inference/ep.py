"""The loop of parallel expectation propagation, for any likelihood and any Gaussian model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from tutelage.gp.inference.sites import Marginals, Match, Sites, match_moments
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations

P = TypeVar("P")


@dataclass(frozen=True)
class Sweep(Generic[P]):
    """The posterior under some sites, and the sites that it leads to."""

    likelihood: Likelihood
    observations: Observations
    sites: Sites
    posterior: P
    marginals: Marginals
    step: float

    @cached_property
    def match(self) -> Match:
        return match_moments(self.likelihood, self.observations, self.marginals, self.sites)

    @cached_property
    def next_sites(self) -> Sites:
        return self.sites.toward(self.match.sites, self.step)


def propagate(
    likelihood: Likelihood,
    observations: Observations,
    sites: Sites,
    posterior_of: Callable[[Sites], tuple[P, Marginals]],
) -> Iterator[Sweep[P]]:
    """Sweeps without end: the caller says when they have converged.

    `posterior_of` solves the model under sites that are already weighted.
    """
    while True:
        solved = posterior_of(sites.weighted(observations.weights))
        sweep = Sweep(likelihood, observations, sites, *solved, likelihood.damping)
        yield sweep
        sites = sweep.next_sites
