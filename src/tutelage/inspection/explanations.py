"""The table that `explain` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tutelage._progress import track
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.mixture.draws import AHEAD
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.reading import Reading
from tutelage.gp.mixture.simplified import rough
from tutelage.gp.sampling import chunks
from tutelage.inspection.shapley import Shapley
from tutelage.preprocessing.gaps import Gaps
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch

LOST_WEIGHT = 0.01  # by the stand-in for made-up rows, at any reference row
STEP_COST = 16  # with this, a step of the progress bar is some 16,000 made-up rows


@dataclass(frozen=True)
class Explainer:
    table: TableEncoder
    ensemble: Ensemble
    reference: Array
    gaps: Gaps

    def explain(
        self, index: pd.Index, tasks: Iterable[tuple[Indices, Batch, Reading, Array]], label: Any
    ) -> pd.DataFrame:
        """`tasks` gives each one's positions among the rows, those rows, its reading and baselines.

        Those are what the typical source gives the reference rows, and would in each parent.
        """
        table, levels = self.table, 1 + len(self.table.schema.parents)
        outputs = table.outcome.outputs(label, index)
        used, owners = np.unique(table.encoder.columns, return_inverse=True)
        values = np.zeros((len(index), len(table.schema.columns) + levels + 1))
        for rows, batch, reading, baselines in tasks:
            stand_in = rough(self.ensemble, reading, self.reference, LOST_WEIGHT)
            marked = self.gaps.draws(batch.marked, reading.unmeasured).inputs
            for output in np.unique(outputs[rows]).tolist():
                own = np.flatnonzero(outputs[rows] == output)
                exact = partial(self._predicted, reading, float, output)
                quick = partial(self._predicted, stand_in, np.float32, output)
                shapley = Shapley(exact, quick, self.reference, owners)
                steps = list(chunks(len(own), STEP_COST * shapley.cost, least=1))
                for part in track(steps, "Explaining rows"):
                    values[rows[own[part], None], used] = self._values(shapley, marked[own[part]])
                steps_down = np.diff(baselines[:, output], append=shapley.base)
                values[rows[own], -levels - 1 :] = *steps_down, baselines[0, output]
            values[rows] *= np.exp(batch.offsets)[:, None]  # a mean is a rate times an exposure
        names = [*(column.name for column in table.schema.columns), *table.schema.parents]
        added = [_unused(name, names) for name in ("task", "baseline")]
        return pd.DataFrame(values, index, [*names, *added])

    def _values(self, shapley: Shapley, marked: Array) -> Array:
        """An input in doubt is taken at its expected value, and its column gets what is left."""
        filled = self.gaps.draws(marked).filled()
        values = shapley.values(filled)
        if (rows := np.flatnonzero((marked >= AHEAD).any(axis=1))).size:
            columns = shapley.owners[:, None] == np.arange(shapley.columns)
            unknown = (marked[rows] >= AHEAD) @ columns
            added = shapley.function(marked[rows]) - shapley.function(filled[rows])
            values[rows] += unknown * (added / unknown.sum(axis=1))[:, None]
        return values

    def _predicted(self, reading: Reading, dtype: type, output: int, inputs: Array) -> Array:
        draws = self.gaps.draws(inputs.astype(dtype, copy=False))
        mixtures = draws.mixtures(partial(self.ensemble.predict, reading))
        return np.concatenate([self.table.outcome.explained(one)[:, output] for one in mixtures])


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
