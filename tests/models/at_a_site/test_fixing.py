import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance

from tutelage import load


@pytest.mark.parametrize(("site", "labels"), [("new", 0), ("new", 30), ("s2", 10), (None, 0)])
def test_a_fixed_site_gives_each_row_alone_what_the_model_gives_the_batch(
    study, predicted, site, labels, tmp_path
):
    X = study.X.assign(site=site)
    model = study.model.adapt(X[:labels], study.y[:labels])
    model.for_task(X).save(tmp_path / "site")
    fixed, expected = load(tmp_path / "site"), predicted(model.set_params(reading="batch"), X)
    assert type(fixed) is type(model)
    assert_allclose(predicted(fixed, X), expected, atol=1e-6)
    for row in (X[:1], X[:2].drop(columns="site"), X[:1].drop(columns="site").to_numpy()):
        assert_allclose(predicted(fixed, row), expected[: len(row)], atol=1e-6)
    assert fixed.diagnose(X)["labels"].tolist() == [labels]


def test_it_is_fixed_under_every_rule(ruled, new):
    X = new[0]
    fixed = ruled.for_task(X).for_task(X[:3])
    assert_allclose(fixed.predict_proba(X[:1]), ruled.adapt(X).predict_proba(X[:1]), atol=1e-8)


def test_many_threads_get_what_one_does(model, new):
    X, y = new
    fixed = pickle.loads(pickle.dumps(model.adapt(X[:20], y[:20]).for_task(X)))
    rows = [X.iloc[[row]] for row in range(40)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(fixed.predict_proba, rows))
    assert_array_equal(found, [fixed.predict_proba(row) for row in rows])


def test_its_file_holds_no_row_of_the_site(study_of, tmp_path):
    model, X, y, _ = study_of("two")
    adapted = model.adapt(X[:20], y[:20], ids=range(20)).adapt(X[20:])
    rows = [row.tobytes() for row in model._table.encoder(model.schema_.read(X))]
    for saved, held in ((adapted, len(X)), (adapted.for_task(X), 0)):
        saved.save(tmp_path / "model")
        with ZipFile(tmp_path / "model") as archive:
            contents = b"".join(map(archive.read, archive.namelist()))
        assert sum(row in contents for row in rows) == held


def test_tools_that_make_up_rows_are_right_on_it(study_of):
    model, X, y, _ = study_of("two")
    fixed, grid = model.for_task(X), {"grid_resolution": 3, "kind": "individual"}
    found = partial_dependence(fixed, X[:5], ["dose"], **grid)
    alone = [fixed.predict_proba(X[:1].assign(dose=dose))[0, 1] for dose in found.grid_values[0]]
    assert_allclose(found.individual[0, 0], alone)
    importances = permutation_importance(fixed, X, y, n_repeats=2, random_state=0)
    assert X.columns[importances.importances_mean.argmax()] == "dose"


def test_it_claims_no_one_width(study_of):
    model, X, *_ = study_of("two")
    assert model.n_features_in_ == X.shape[1]
    assert not hasattr(model.for_task(X), "n_features_in_")


def test_it_teaches_and_can_be_fitted_afresh(study_of):
    model, X, y, _ = study_of("two")
    fixed = model.for_task(X)
    assert len(fixed.lesson(X, y, 3).posterior.predict(X.assign(site="other"))) == len(X)
    assert len(fixed.fit(X, y).predict(X.assign(site="other"))) == len(X)


def test_what_a_fixed_site_refuses(model, new):
    X, y = new
    two = X.assign(site=np.resize(["new", "s1"], len(X)))
    with pytest.raises(ValueError, match="one task, but the rows are of 'new', 's1'"):
        model.for_task(two)
    with pytest.raises(ValueError, match="no rows"):
        model.for_task(X[:0])
    with pytest.raises(ValueError, match="fixed for the task 'new', but column 'site' holds 's1'"):
        model.for_task(X).predict(two)
    with pytest.raises(ValueError, match="Adapt the model that it came from"):
        model.for_task(X).adapt(X, y)


def test_a_model_of_format_1_does_all_that_a_site_needs(tmp_path):
    files = Path(__file__).parents[2] / "persistence" / "files"
    model = load(files / "meta-gp-v1.tutelage")
    X = pd.read_csv(files / "meta-gp-v1.csv")[list(model.schema_.names)]
    X = X.assign(**{model.schema_.task: "elsewhere"})
    model.for_task(X).save(tmp_path / "site")
    fixed, risks = load(tmp_path / "site"), model.predict_proba(X)[:, 1]
    explained = fixed.explain(X, label=model.classes_[1]).sum(axis=1)
    assert_allclose(explained, np.log(risks / (1 - risks)), atol=1e-6)
    low, high = fixed.predict_proba_interval(X)[:, 1].T
    assert (low < high).all()
    assert len(set(model.suggest(X, 3))) == 3
    assert np.isfinite(model.task_effects_[["effect", "low", "high"]]).all(axis=None)
