"""Follow-up cut into periods, within each of which the hazard is constant.

A *place* is a time on the clock that counts periods: 2.5 is the middle of the third. Within a
period the causes take turns, which is an exact likelihood however many events tie.
"""

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from tutelage.gp.arrays import Array, Mask
from tutelage.gp.summaries import LEAST_ROWS

MOST_PERIODS = 30  # for the events that are in no pile
PILE_SHARE = 0.02  # of the events, from which those at one time have a period to themselves
LEAST_WIDTH = 1e-4  # in scores, of a period with no events


def period_ends(times: Array, is_event: Mask, weights: Array, tolerance: float) -> Array:
    """The start, and each period's end. Each is a time that many rows share, or a mean of many."""
    latest = np.sort(times)[-LEAST_ROWS:].mean()
    distinct, codes, rows = np.unique(times[is_event], return_inverse=True, return_counts=True)
    masses = np.bincount(codes, weights[is_event])
    piled = (rows >= LEAST_ROWS) & (masses >= PILE_SHARE * masses.sum())
    loose, inner = np.sort(times[is_event][~piled[codes]]), np.empty(0)
    if len(loose) >= LEAST_ROWS:
        # At even steps in normal score, so that the first and the last events have many.
        # The runs do not overlap, or the difference of two means would give a time away.
        starts = np.linspace(0, len(loose), len(loose) // LEAST_ROWS + 1).astype(np.intp)
        means = np.add.reduceat(loose, starts[:-1]) / np.diff(starts)
        reach = float(ndtri(1 - 0.5 / len(means)))
        levels = ndtr(np.linspace(-reach, reach, min(len(means), MOST_PERIODS)))
        inner = means[(levels * len(means)).astype(np.intp)]
    margin = tolerance * latest
    ends = np.sort(np.r_[-margin, distinct[piled] - margin, np.r_[distinct[piled], inner] + margin])
    ends = np.append(ends[ends < latest], latest + margin)
    kept: Array = ends[np.diff(ends, prepend=-np.inf) > margin]
    return kept


def by_cause(places: Array, codes: Array, causes: int) -> tuple[Array, Mask]:
    """Each row's place as each cause sees it, and whether it had that cause.

    Another cause's event censors a row at the start of its period if that cause has the earlier
    turn, and otherwise at the end.
    """
    turns = np.arange(1, causes + 1)[:, None]
    return places + np.sign(codes - turns) * (codes > 0) / 2, codes == turns


def life_table(places: Array, had: Mask, weights: Array, periods: int) -> Array:
    """The normal score of one cause's risk by the end of each period, by the actuarial method."""
    passed = np.where(had, np.ceil(places), places)
    own = np.minimum(places.astype(np.intp), periods - 1)
    leaving = np.bincount(own, weights, periods)
    later = np.cumsum(leaving[::-1])[::-1] - leaving
    at_risk = later + np.bincount(own, weights * (passed - own), periods)
    half_row = weights.mean() / 2
    shares = np.bincount(own, weights * had, periods) / (at_risk + half_row)
    shares[0] = max(shares[0], 0.01 * half_row / weights.sum())
    scores: Array = -ndtri_exp(np.cumsum(np.log1p(-shares))) + LEAST_WIDTH * np.arange(periods)
    return scores


def score_intervals(scores: Array, places: Array, had: Mask) -> tuple[Array, Array]:
    """Where each row's latent time lies for one cause, given the scores at the periods' ends."""
    ends, own = np.r_[-np.inf, scores, np.inf], places.astype(np.intp)
    log_spared = np.interp(places, np.arange(len(scores) + 1), log_ndtr(-ends[:-1]))
    return np.where(had, ends[own], -ndtri_exp(log_spared)), np.where(had, ends[own + 1], np.inf)


def incidence(hazards: Array, places: Array) -> Array:
    """The risk of each cause by each place and, if there are several, then that of any.

    `hazards` are cumulative, with the causes on their first axis and the periods on their last.
    """
    steps = np.maximum(np.diff(hazards, prepend=0.0), 0.0)
    totals = steps.sum(axis=0)
    turns = np.exp(steps - np.cumsum(steps, axis=0)) * -np.expm1(-steps)
    shares = (
        np.exp(totals - np.cumsum(totals, axis=-1)) * turns / np.maximum(turns.sum(axis=0), 1e-300)
    )
    whole = shares * -np.expm1(-totals)
    own = np.minimum(places.astype(np.intp), totals.shape[-1] - 1)
    before = np.cumsum(np.insert(whole, 0, 0.0, axis=-1), axis=-1)[..., own]
    risks = before + shares[..., own] * -np.expm1(-totals[..., own] * (places - own))
    risks = np.concatenate([risks, risks.sum(axis=0)[None]]) if len(risks) > 1 else risks
    capped: Array = np.minimum(risks, 1.0)
    return capped
