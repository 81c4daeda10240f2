"""Learning the transform of a number, the cuts between ordered classes, or the scores of times.

What should be normal is the noise, not the outcome: a skewed effect of a column needs no transform.
So the transform is fitted together with a quick mixed model, and must beat a straight line on the
evidence. Its knots are set by the outcome's own quantiles, so units do not matter.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.inference.transformation import Design, MixedFit, MixedModel, Rows, fit_mixed
from tutelage.gp.likelihoods.censored import LINKS, Censored
from tutelage.gp.likelihoods.periods import life_table, score_intervals
from tutelage.gp.likelihoods.transform import Transform
from tutelage.gp.sampling import fingerprints

SAMPLE_ROWS = 3_000
MOST_LINEAR, MOST_BENT, BUMPS = 48, 12, 40  # of the mixed model's features
LEAST_ROWS = 20  # with fewer, the transform is a line
# A value is a pile if this many rows have it, and this share of all: at an end, or elsewhere.
PILE_ROWS, END_SHARE, PILE_SHARE = 5, 0.01, 0.05
MOST_SEGMENTS, TAIL_ROWS = 20, 5  # the outermost segments hold at least this many rows
# The prior deviations of the log slopes' second and first differences, and about their mean.
BEND_SD, STEP_SD, LEVEL_SD = 0.25, 1.0, 5.0
JUMP = 1e-3  # the width in scores of a gap that no label lies in, over the noise's
# Labels are far if they lie past a gap of this many times the rest's reach from its median.
FAR_GAP, FAR_SHARE = 3.0, 0.05
LEAST_GAIN = 3.0  # in log evidence, for which the more complex of two accounts is taken
POWERS = (1.0, 0.5, 0.0)  # of the exposure, by which an amount may scale
CEILINGS = (1.0, 100.0)  # of a share, and of a percentage
STRETCH_SD = 0.15  # between neighbouring periods, in the log of their widths over the life table's


@dataclass(frozen=True)
class Found:
    transform: Transform
    slope: float  # of the latent value, in the offset
    power: float
    wild: Indices  # (rows,): −1 for a label that is wild below, 1 above, and otherwise 0
    log_evidence: float = 0.0


def learn_cuts(inputs: Array, tasks: Indices, ranks: Array, weights: Array) -> Array:
    """For classes that are numbered from zero, in their order, and all occur."""
    sample, rows = _sample(inputs, tasks, ranks, weights, np.zeros(len(ranks)), every_value=True)
    count, own = int(ranks.max()) + 1, ranks[sample, None]
    shares = np.cumsum(np.bincount(ranks.astype(np.intp), weights))[:-1] / weights.sum()
    widths, middles = np.diff(ndtri(shares)), np.arange(1, count - 1)
    design = Design(
        lower=np.where(own == 0, -np.inf, 1.0 * (middles < own)),
        upper=np.where(own == count - 1, np.inf, 1.0 * (middles <= own)),
        slopes=np.zeros((len(own), count - 2)),
        start=widths,
        centre=np.log(widths),
        prior=_about_their_mean(count - 2),
    )
    fit = fit_mixed(rows, design)
    return fit.standardised(np.append(0.0, np.cumsum(fit.widths)))


def learn_period_scores(
    inputs: Array, tasks: Indices, places: Array, had: Mask, weights: Array, periods: int
) -> tuple[Array, str]:
    """Each cause's score at each period's end, and their link. `had` is of shape (causes, rows).

    The scores are a smooth stretch of the life table's, on which each cause's noise is one.
    """
    steps = np.diff(np.eye(periods)[1:], axis=0)
    prior = steps.T @ steps / STRETCH_SD**2 + np.eye(periods) / LEVEL_SD**2
    prior[0, 0] = JUMP**-2  # the first piece is one fixed unit, for what lies in the first period
    models = []
    for seen, own in zip(places, had, strict=True):
        order = np.where(own, seen, periods + seen)
        sample, rows = _sample(inputs, tasks, order, weights, np.zeros(len(order)))
        table = life_table(seen, own, weights, periods)
        start = np.append(1.0, np.diff(table))
        ends = np.array(score_intervals(table, seen[sample], own[sample]))[..., None]
        passed = np.clip((ends - table[:-1]) / start[1:], 0, 1)
        passed = np.concatenate([np.minimum(ends - table[0], 0), passed], axis=-1)
        lower, upper = np.where(np.isinf(ends), ends, passed)
        design = Design(lower, upper, np.zeros(lower.shape), start, np.log(start), prior)
        models.append(MixedModel(rows, design).under(Censored()))
    tried = {link: [model.under(Censored(link=link)) for model in models] for link in LINKS}
    totals = np.array([sum(model.log_evidence for model in own) for own in tried.values()])
    totals[0] += LEAST_GAIN  # for the probit, which is the cheapest to fit with
    link = list(LINKS)[totals.argmax()]
    fits = [model.finished() for model in tried[link]]
    return np.array([np.cumsum(fit.widths) - fit.widths[0] - fit.centre for fit in fits]), link


def learn_transform(
    inputs: Array, tasks: Indices, values: Array, weights: Array, offsets: Array
) -> Found:
    """`offsets` are log exposures, about the typical one."""
    wild = np.zeros(len(values), dtype=np.intp)
    if values.min() == values.max() and not (offsets.any() and values.any()):
        return Found(Transform(np.array([-1.0, 1.0]), values[[0, 0]]), 0.0, 1.0, wild)
    rates = values * np.exp(-offsets * (values.all()))
    for side in (-1, 1):
        far = _far(side * rates, weights)
        if far.any() and not _explained(inputs, tasks, far, weights, offsets):
            wild[far] = side
    usual = wild == 0
    inputs, tasks, values, weights, offsets = (
        array[usual] for array in (inputs, tasks, values, weights, offsets)
    )
    sample, rows = _sample(inputs, tasks, values, weights, offsets)
    found = [
        _at_power(rows, values * np.exp(-power * offsets), weights, sample, power)
        for power in (POWERS if offsets.any() else POWERS[:1])
    ]
    return replace(max(found, key=lambda each: each.log_evidence), wild=wild)


def _at_power(rows: Rows, values: Array, weights: Array, sample: Indices, power: float) -> Found:
    """The better of a line and a curve, for values divided by that power of the exposure."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) == 1:
        return Found(Transform(np.array([-1.0, 1.0]), values[[0, 0]]), 0.0, power, codes, np.inf)
    masses = np.bincount(codes, weights).astype(float)
    if len(distinct) == 2:
        scores = ndtri(np.clip(masses[0] / masses.sum(), 1e-9, 1 - 1e-9)) + np.array([0.0, JUMP])
        return Found(Transform(scores, distinct, True, True), 0.0, power, codes, np.inf)
    piles = _piles(np.bincount(codes), masses)
    # The fits see the values from 0 to 1, and the Jacobian takes their densities back.
    least, span = distinct[0], distinct[-1] - distinct[0]
    distinct, own = (distinct - least) / span, codes[sample]
    jacobian = -(rows.weights * ~piles[own]) @ (np.log(span) + power * rows.offsets)

    line = fit_mixed(rows, _line(distinct, masses, piles, own))
    centre, spread = line.centre / line.widths[0], line.spread / line.widths[0]
    fit, transform = line, Transform.linear(least + span * centre, span * spread)
    if len(sample) >= LEAST_ROWS:
        pieces = _Pieces.of(distinct, masses, piles)
        curve = fit_mixed(rows, pieces.design(own))
        # Under a line, the few labels beside a pile of most would all be taken for wild.
        if curve.log_evidence > line.log_evidence + LEAST_GAIN or masses.max() > masses.sum() / 2:
            scores = curve.standardised(np.append(0.0, np.cumsum(pieces.widths(curve))))
            knots = np.interp(pieces.knots, [0, 1], [least, values.max()])
            knots = np.where(pieces.positions < 0, knots, np.unique(values)[pieces.positions])
            shaped = Transform(scores, knots, bool(piles[0]), bool(piles[-1]))
            fit, transform = curve, _bounded(shaped, least, values.max())
    return Found(transform, fit.slope / fit.spread, power, codes, fit.log_evidence + jacobian)


def _piles(rows: Indices, masses: Array) -> Mask:
    shares = np.full(len(masses), PILE_SHARE)
    shares[[0, -1]] = END_SHARE
    piles: Mask = (rows >= PILE_ROWS) & (masses >= shares * masses.sum())
    return piles


def _line(distinct: Array, masses: Array, piles: Mask, own: Indices) -> Design:
    """Under a line, a pile is a value that was rounded."""
    gaps = np.diff(distinct) / 2
    lower = distinct - piles * np.append(gaps[0], gaps)
    upper = distinct + piles * np.append(gaps, gaps[-1])
    spread = np.sqrt(np.cov(distinct, aweights=masses, ddof=0)).reshape(1)
    ends = lower[own, None], upper[own, None], 1.0 * ~piles[own, None]
    return Design(*ends, start=1 / spread, centre=np.zeros(1), prior=np.zeros((1, 1)))


@dataclass(frozen=True)
class _Pieces:
    """The pieces of a transform, between its knots. A pile inside the range has two knots."""

    distinct: Array
    piles: Mask
    knots: Array
    positions: Indices  # of each knot among the distinct values, if it is a pile, and else −1
    shares: Array  # of all the weight, in each piece
    below: float  # the share in a pile at the lower end

    @classmethod
    def of(cls, distinct: Array, masses: Array, piles: Mask) -> "_Pieces":
        masses, loose = masses / masses.sum(), distinct[~piles]
        knots = np.append(distinct[piles], distinct[1:-1][piles[1:-1]])
        if len(loose):
            knots = np.append(knots, _spread_knots(loose, masses[~piles], distinct[piles]))
        knots = np.sort(knots)
        positions = np.where(np.isin(knots, distinct[piles]), np.searchsorted(distinct, knots), -1)
        pieces = np.clip(np.searchsorted(knots, distinct) - 1 + piles, 0, len(knots) - 2)
        masses_inside = masses * ~(piles & np.isin(distinct, distinct[[0, -1]]))
        shares = np.bincount(pieces, masses_inside, len(knots) - 1).astype(float)
        return cls(distinct, piles, knots, positions, shares, float(masses[0] * piles[0]))

    def design(self, own: Indices) -> Design:
        values, is_pile = self.distinct[own, None], self.piles[own, None]
        starts, lengths, filled = self.knots[:-1], np.diff(self.knots), self.shares > 0
        is_flat, ones = lengths == 0, np.ones(len(lengths))
        # A segment at an open end goes on past its outer knot.
        least = np.r_[0 if self.piles[0] else -np.inf, 0 * ones[1:]]
        most = np.r_[ones[1:], 1 if self.piles[-1] else np.inf]
        passed = (values - starts) / np.where(is_flat, 1.0, lengths)
        inside = (passed > least) & (passed <= most) & ~is_flat & ~is_pile
        passed = np.clip(passed, least, most)
        lower = np.where(is_flat, values > starts, passed)
        upper = np.where(is_flat, values >= starts, passed)
        lower[is_pile[:, 0] & (own == 0)] = -np.inf
        upper[is_pile[:, 0] & (own == len(self.piles) - 1)] = np.inf

        edges = np.clip(self.below + np.append(0.0, np.cumsum(self.shares)), 1e-4, 1 - 1e-4)
        start = np.maximum(np.diff(ndtri(edges)), 0.01)[filled]
        is_flat, lengths = is_flat[filled], np.where(is_flat, 1.0, lengths)[filled]
        steps = np.diff(np.eye(len(start))[~is_flat], axis=0)
        bends = np.diff(steps, axis=0)
        prior = bends.T @ bends / BEND_SD**2 + steps.T @ steps / STEP_SD**2
        centre = np.log(np.where(is_flat, start, lengths))
        centre[~is_flat] += np.sum(np.log(start / lengths)[~is_flat]) / max((~is_flat).sum(), 1)
        given = lower[:, filled], upper[:, filled], inside[:, filled] / lengths
        return Design(*given, start, centre, prior + _about_their_mean(len(start)))

    def widths(self, fit: MixedFit) -> Array:
        widths = np.full(len(self.shares), JUMP)
        widths[self.shares > 0] = fit.widths
        return widths


def _spread_knots(loose: Array, masses: Array, piles: Array) -> Array:
    """At even steps in normal score, so that the tails have many. None is at a label."""
    reach = max(float(ndtri(1 - min(TAIL_ROWS / len(loose), 0.5))), 0.0)
    count = int(np.clip(len(loose) // (2 * TAIL_ROWS), 1, MOST_SEGMENTS))
    levels = ndtr(np.linspace(-reach, reach, count - 1)) * masses.sum()
    after = np.unique(np.clip(np.searchsorted(np.cumsum(masses), levels), 1, len(loose) - 1))
    inner = (loose[after - 1] + loose[after]) / 2
    inner = inner[~np.isin(inner, piles)]
    # An outer knot only says where its segment leads. It is at the mean of the labels there.
    known = np.append(inner, piles) if len(inner) + len(piles) else loose[[len(loose) // 2]]
    outer = (loose < known.min(), loose > known.max())
    means = [np.average(loose[side], weights=masses[side]) for side in outer if side.any()]
    return np.append(inner, means)


def _about_their_mean(count: int) -> Array:
    prior: Array = (np.eye(count) - 1 / count) / LEVEL_SD**2
    return prior


def _bounded(transform: Transform, least: float, most: float) -> Transform:
    """Held at zero if no label is below it, and at 1 or 100 if labels crowd up to that."""
    scores, values = transform.scores, transform.values
    slopes = np.diff(values) / np.diff(scores)
    floor = not transform.has_floor and least >= 0 and values[0] > 0
    if floor:
        below = max(values[0] / slopes[0], JUMP)
        scores, values = np.r_[scores[0] - below, scores], np.r_[0.0, values]
    tops = [top for top in CEILINGS if least >= 0 and top / 2 < most <= top and values[-1] < top]
    ceiling = bool(tops) and not transform.has_ceiling and slopes[-1] < np.median(slopes)
    if ceiling:
        above = max((tops[0] - values[-1]) / slopes[-1], JUMP)
        scores, values = np.r_[scores, scores[-1] + above], np.r_[values, tops[0]]
    ends = bool(transform.has_floor or floor), bool(transform.has_ceiling or ceiling)
    return Transform(scores, values, *ends)


def _far(values: Array, weights: Array) -> Mask:
    """The few highest labels, if a wide gap parts them from the rest."""
    distinct, codes = np.unique(values, return_inverse=True)
    above = 1 - np.cumsum(np.bincount(codes, weights))[:-1] / weights.sum()
    reach = distinct[:-1] - distinct[len(distinct) // 2]
    is_few = (above <= FAR_SHARE) & (
        np.arange(1, len(distinct)) >= (1 - FAR_SHARE) * len(distinct) - 1
    )
    gaps = np.flatnonzero(is_few & (reach > 0) & (np.diff(distinct) / FAR_GAP > reach))
    return codes > (gaps[0] if len(gaps) else len(distinct))


def _explained(inputs: Array, tasks: Indices, far: Mask, weights: Array, offsets: Array) -> bool:
    """Whether the columns or the tasks tell which labels are far."""
    sample, rows = _sample(inputs, tasks, 1.0 * far, weights, offsets, every_value=True)
    none, own = np.zeros((len(sample), 1)), far[sample, None]
    ends = np.where(own, none, -np.inf), np.where(own, np.inf, none)
    fit = fit_mixed(rows, Design(*ends, none, np.ones(1), np.zeros(1), np.eye(1)))
    cut = ndtri(np.average(far, weights=weights))
    chance = rows.weights @ log_ndtr(np.where(far[sample], cut, -cut))
    return bool(fit.log_evidence > chance + LEAST_GAIN)


def _sample(
    inputs: Array,
    tasks: Indices,
    values: Array,
    weights: Array,
    offsets: Array,
    *,
    every_value: bool = False,
) -> tuple[Indices, Rows]:
    """A systematic sample that favours the tails, with weights that undo the favour."""
    order = np.argsort(values, kind="stable")
    codes = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(codes, weights) / weights.sum()
    scores = ndtri(np.clip(np.cumsum(masses) - masses / 2, 1e-12, 1 - 1e-12))
    favour = 1 / masses if every_value else np.exp(scores**2 / 3) / (1 + 5 * masses)
    chances = (weights * favour[codes])[order]
    chances = np.minimum(chances * SAMPLE_ROWS / chances.sum(), 1.0)
    chances[:] = 1.0 if len(values) <= SAMPLE_ROWS else chances
    drawn = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0.0) > 0
    sample, own = order[drawn], weights[order[drawn]] / chances[drawn]
    own /= max(np.exp(np.log(own).mean()), 1.0)  # copies of a row say little more of the shape
    seen = inputs[sample].astype(float)
    features, groups = _features(seen, scores[codes[sample]], own)
    of_row = np.unique(tasks[sample], return_inverse=True)[1]
    return sample, Rows(seen, features, groups, offsets[sample], of_row, own)


def _features(inputs: Array, scores: Array, weights: Array) -> tuple[Array, Indices]:
    """The inputs that go most with the outcome, their bends, and bumps; and the kind of each."""
    centred = inputs - np.average(inputs, axis=0, weights=weights)
    pulls = weights * (scores - np.average(scores, weights=weights))
    sizes = np.abs(centred) - np.average(np.abs(centred), axis=0, weights=weights)
    links = ((pulls @ centred) ** 2 + (pulls @ sizes) ** 2) / (weights @ centred**2 + 1e-9)
    linear = centred[:, np.argsort(-links.round(6), kind="stable")[:MOST_LINEAR]]
    bent = linear[:, :MOST_BENT]
    centres = bent[np.argsort(fingerprints(bent))[:: len(bent) // BUMPS + 1]]
    squares = (bent**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * bent @ centres.T
    kinds = linear, np.abs(bent), bent**2, np.exp(-squares / max(squares.mean() / 2, 1e-12))
    features = np.hstack(kinds)
    groups = np.repeat(np.arange(len(kinds)), [kind.shape[1] for kind in kinds])
    return features - np.average(features, axis=0, weights=weights), groups
