"""Ten days of each subject, who has a level and a slope. The oracle is statsmodels' MixedLM."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.mixed_linear_model import MixedLM

from tutelage import MetaGPRegressor

SUBJECTS, DAYS, NOISE = 18, 10, 25.0


def distance(one, other):
    return np.sqrt(np.mean((one - other) ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_predictions_stay_near_the_mixed_models(seed):
    rng, subject = np.random.default_rng(seed), np.arange(SUBJECTS).repeat(DAYS)
    X = pd.DataFrame({"subject": subject, "day": np.tile(np.arange(DAYS), SUBJECTS)})
    levels, slopes = rng.normal([250, 10], [25, 6], (SUBJECTS, 2))[subject].T
    truth = levels + slopes * X["day"]
    y = truth + rng.normal(0, NOISE, len(X))
    design = np.column_stack([np.ones(len(X)), X["day"]])
    mixed = MixedLM(y.to_numpy(), design, subject, design).fit()
    model = MetaGPRegressor("subject", random_state=0).fit(X, y)

    known, new = model.predict(X), model.predict(X[:DAYS].assign(subject=-1))
    assert distance(known, mixed.fittedvalues) < 0.25 * NOISE
    assert distance(known, truth) < 1.25 * distance(mixed.fittedvalues, truth)
    assert distance(new, design[:DAYS] @ mixed.fe_params) < 0.25 * NOISE
