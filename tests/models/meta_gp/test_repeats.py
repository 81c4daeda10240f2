"""Several rows of each patient, with no column that says whose they are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit, ndtr

from tutelage import MetaGPClassifier, MetaGPRegressor, MetaGPSurvival, load
from tutelage.models.meta_gp.composition import Composition

pytestmark = pytest.mark.filterwarnings("ignore:Rows that agree in")

FIXED = ["age", "height", "weight"]
OWN, NOISE = 1.0, 0.5  # the deviations of a patient's own level, and of a visit


def visits(seed, patients=300, wards=range(6), each=5):
    """The rows, what the columns say of each, and its patient's own level."""
    rng, patient = np.random.default_rng(seed), np.arange(patients).repeat(each)
    X = pd.DataFrame(rng.normal(size=(patients, 3)).round(1)[patient], columns=FIXED)
    X["pulse"], X["ward"] = rng.normal(size=len(X)), np.array(wards)[patient % len(wards)]
    return X, (0.8 * X["age"] - 0.5 * X["weight"]).to_numpy(), rng.normal(0, OWN, patients)[patient]


def measured(seed, **sizes):
    X, said, own = visits(seed, **sizes)
    return X, np.random.default_rng(seed + 100).normal(said + own, NOISE), said


def error(found, truth):
    """Over that of the truth's own mean."""
    return np.sqrt(np.mean((found - truth) ** 2)) / np.std(truth)


@pytest.fixture(scope="module")
def regressor():
    with pytest.warns(UserWarning, match="'age', 'height', 'weight' seem to be of one unit"):
        return MetaGPRegressor("ward", random_state=0).fit(*measured(0)[:2])


def test_it_finds_the_columns_that_stay_fixed_and_the_correlation(regressor):
    found = Composition.of(regressor)
    assert found.unit_columns == FIXED
    assert found.unit_correlation == pytest.approx(OWN**2 / (OWN**2 + NOISE**2), abs=0.05)
    assert "agree in 'age', 'height', 'weight'" in " ".join(found.sentences())


def test_new_patients_at_known_wards_get_right_means_and_intervals(regressor):
    X, y, said = measured(1, patients=1500, each=1)
    low, high = regressor.predict_interval(X).T
    assert error(regressor.predict(X), said) < 0.3
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("task", ["ward", None])
def test_a_class_that_all_of_a_patients_rows_share(task):
    (X, said, own), (X_new, truth, _) = visits(0), visits(1, each=1)
    columns = [*FIXED, "pulse", *filter(None, [task])]
    model = MetaGPClassifier(task, random_state=0).fit(X[columns], said + own > 0)
    assert error(model.predict_proba(X_new[columns])[:, 1], ndtr(truth / OWN)) < 0.35


def test_a_time_that_all_of_a_patients_rows_share():
    (X, said, own), (X_new, truth, _) = visits(0), visits(1, each=1)
    y = pd.DataFrame({"time": np.exp(-said - own), "event": True})
    risks = MetaGPSurvival("ward", random_state=0).fit(X, y).predict_risk(X_new, [1.0])
    assert error(risks[:, 0], ndtr(truth / OWN)) < 0.35


def test_one_patients_many_labels_move_a_site_as_one_patient_should(regressor):
    X, _, said = measured(2, patients=1, wards=["new"], each=40)
    X_new = measured(3, patients=200, wards=["new"], each=1)[0]
    y = np.random.default_rng(0).normal(said + 2 * OWN, NOISE)
    before = regressor.predict(X_new)
    one, all_of_them = (regressor.adapt(X[:n], y[:n]).predict(X_new) - before for n in (1, 40))
    assert abs(all_of_them.mean() - one.mean()) < 0.25 * OWN


def test_patients_whose_fixed_columns_a_site_never_records_each_count(regressor):
    X, y, _ = measured(2, patients=300, wards=["new"], each=1)
    X[FIXED] = np.nan
    assert regressor.adapt(X, y + 2).predict(X).mean() == pytest.approx(y.mean() + 2, abs=0.2)


@pytest.mark.parametrize("blank", ["cells", "patients", "a ward"])
def test_gaps_neither_split_a_patient_nor_join_several(blank):
    (X, y, _), (X_new, _, said) = measured(0), measured(1, wards=range(5), each=1)
    rng = np.random.default_rng(0)
    gaps = {
        "cells": rng.random((len(X), 3)) < [0, 0.1, 0.1],
        "patients": (rng.random((300, 1)) < 0.3).repeat(5, axis=0),
        "a ward": X[["ward"]].to_numpy() == 5,
    }
    X[FIXED] = np.where(gaps[blank], np.nan, X[FIXED])
    model = MetaGPRegressor("ward", random_state=0).fit(X, y)
    assert Composition.of(model).unit_columns == FIXED
    assert error(model.predict(X_new), said) < 0.35


def test_stores_with_many_weeks_are_still_forecast_from_their_own():
    X, said, own = visits(0, patients=100, each=24)
    y, past = np.random.default_rng(0).normal(said + own, NOISE), X.index % 24 < 20
    model = MetaGPRegressor("ward", random_state=0).fit(X[past], y[past])
    assert error(model.predict(X[~past]), (said + own)[~past]) < 0.2


def test_a_saved_model_adapts_as_it_did(regressor, tmp_path):
    X, y, _ = measured(2, patients=6, wards=["new"])
    regressor.save(tmp_path / "model.tutelage")
    again = load(tmp_path / "model.tutelage")
    assert_array_equal(again.adapt(X, y).predict(X), regressor.adapt(X, y).predict(X))


def test_rows_that_agree_only_in_their_inputs_each_count():
    X, said, _ = visits(0)
    y = np.random.default_rng(0).normal(np.sin(2 * said), NOISE)
    assert Composition.of(MetaGPRegressor("ward", random_state=0).fit(X, y)).unit_columns == []


def test_counts_of_many_people_at_each_setting_keep_their_weight():
    X, said, _ = visits(0, patients=90, each=1)
    chances = expit(np.sin(2 * said))
    ill = np.random.default_rng(0).binomial(500, chances)
    table, y = pd.concat([X, X], ignore_index=True), np.repeat([1, 0], len(X))
    with pytest.warns(UserWarning, match="count as copies"):
        model = MetaGPClassifier("ward", random_state=0).fit(table, y, np.append(ill, 500 - ill))
    assert Composition.of(model).unit_columns == []
    assert error(model.predict_proba(X)[:, 1], chances) < 0.3


@pytest.mark.parametrize(("products", "stores"), [(100, 5), (24, 1)])
def test_what_recurs_among_tasks_or_is_few_is_still_learned_by_heart(products, stores):
    rng = np.random.default_rng(0)
    product, levels = rng.integers(products, size=2000), rng.normal(size=products)
    X = pd.DataFrame(rng.normal(size=(products, 3))[product]).assign(day=rng.normal(size=2000))
    X = X.rename(columns=str).assign(store=rng.integers(stores, size=2000))
    model = MetaGPRegressor("store", random_state=0).fit(X, rng.normal(levels[product], NOISE))
    assert error(model.predict(X), levels[product]) < 0.3
