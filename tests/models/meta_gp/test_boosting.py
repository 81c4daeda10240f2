import numpy as np
from numpy.testing import assert_allclose

from tutelage.gp.likelihoods.probit import Probit
from tutelage.gp.observations import Observations
from tutelage.gp.task_rows import TaskRows
from tutelage.gp.training.sources import Sources
from tutelage.models.meta_gp.boosting import Booster


def test_a_cut_between_neighbouring_floats_sends_rows_as_it_did_when_grown():
    # Half way between these two rounds up to the second, in single precision.
    low = np.nextafter(np.float32(1000), np.float32(2000))
    inputs = np.resize([low, np.nextafter(low, np.float32(2000))], (100, 1))
    signs = np.resize([-1.0, 1.0], (1, 100))
    sample = Sources.of_all(inputs, TaskRows(np.zeros(100, int), 1), Observations.of(signs))
    booster = Booster(Probit(), np.ones(1), sample, np.arange(100), np.random.RandomState(0))
    booster.add_tree()
    assert np.ptp(booster.scores) > 0.1
    assert_allclose(booster.first(1).total(inputs).T, booster.scores, atol=1e-6)
