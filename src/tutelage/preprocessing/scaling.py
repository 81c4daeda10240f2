"""From a column's numbers to standard scores with little skew."""

from dataclasses import astuple, dataclass

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.preprocessing.weights import people, spaced_copies

Parameter = float | Array  # of one column, or of each

SAMPLE_ROWS = 2_000
POWERS = np.linspace(-1.0, 3.0, 21)  # Yeo-Johnson powers to choose among; 1 changes nothing
# Two values lie as far apart as two categories do, however rare one of them is.
TWO_VALUE_GAP = np.sqrt(2.0)


@dataclass(frozen=True)
class Scaling:
    """x ↦ (yeo_johnson((x − centre) / spread, power) − mean) / deviation."""

    centre: float
    spread: float
    power: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0

    def __post_init__(self) -> None:
        require(self.spread > 0 and self.deviation > 0, "a column's scale is not positive")
        require(POWERS[0] <= self.power <= POWERS[-1], "a column's power is out of range")

    @classmethod
    def learn(cls, present: Array, weights: Array) -> "Scaling":
        """From a column's values, which are not all equal and not missing."""
        low, high = float(present.min()), float(present.max())
        cases = people(weights)
        if min(cases @ (present != low), cases @ (present != high)) < LEAST_ROWS:
            # Exact figures would give the few other cells away.
            gap = 2.0 ** np.round(np.log2(high - low))
            return cls(
                float(np.round(2 * (low + high) / gap) * gap / 4), float(gap / TWO_VALUE_GAP)
            )
        if np.all((present == low) | (present == high)):
            return cls(low / 2 + high / 2, (high - low) / TWO_VALUE_GAP)
        sample = spaced_values(present, weights)
        centre = float(np.median(sample))
        # The typical distance of those that differ: outliers and many zeros hardly move it.
        distances = np.abs(sample[sample != centre] - centre)
        if not distances.size:
            return cls(centre, high - low)
        spread = 1.5 * float(np.median(distances))
        z = _bounded(sample, centre, spread)
        candidates = yeo_johnson(z, POWERS[:, None])
        # The normal log likelihood of each candidate, with its Jacobian.
        jacobian = (POWERS - 1) * np.mean(np.sign(z) * np.log1p(np.abs(z)))
        best = int(np.argmax(jacobian - np.log(np.std(candidates, axis=1))))
        chosen = candidates[best]
        return cls(centre, spread, float(POWERS[best]), float(chosen.mean()), float(chosen.std()))

    def __call__(self, values: Array) -> Array:
        return standard_scores(values, *astuple(self))


def spaced_values(values: Array, weights: Array) -> Array:
    if np.ptp(weights) == 0:  # sorting is several times faster than finding the order
        return np.sort(values)[spaced_copies(weights, SAMPLE_ROWS)]
    order = np.argsort(values)
    return values[order[spaced_copies(weights[order], SAMPLE_ROWS)]]


def standard_scores(
    values: Array,
    centre: Parameter,
    spread: Parameter,
    power: Parameter,
    mean: Parameter,
    deviation: Parameter,
) -> Array:
    """What a `Scaling` with these fields gives."""
    unskewed = yeo_johnson(_bounded(values, centre, spread), power)
    return _bounded(unskewed, mean, deviation)


def yeo_johnson(z: Array, power: Parameter) -> Array:
    """±((1 + |z|)^p − 1) / p, where p is the power above zero and 2 − power below."""
    p = np.where(z >= 0, power, 2 - power)
    p[np.abs(p) < 1e-9] = 1e-9  # the limit at zero, log(1 + |z|), to nine digits
    transformed: Array = np.sign(z) * np.expm1(p * np.log1p(np.abs(z))) / p
    return transformed


def _bounded(values: Array, centre: Parameter, spread: Parameter) -> Array:
    """Standard scores, held where their sixth powers still fit in a float."""
    with np.errstate(over="ignore"):
        scores: Array = np.clip((values - centre) / spread, -1e30, 1e30)
    return scores


AS_IT_IS = Scaling(0.0, 1.0)
