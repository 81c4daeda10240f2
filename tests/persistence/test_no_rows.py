"""Three ways to get rows back. Each works on a format 2 file, and on no new file of its table."""

import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import orthogonal_mp
from sklearn.metrics import roc_auc_score

from tutelage import CMTMCClassifier, MetaGPClassifier, MetaGPRegressor, load
from tutelage.gp.students import blank_start

FILES = Path(__file__).parent / "files"
OLD = FILES / "many-small-tasks-v2.tutelage"
TABLE = pd.read_csv(FILES / "many-small-tasks-v2.csv")
X, Y = TABLE.drop(columns="outcome"), TABLE["outcome"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    model = MetaGPClassifier("site", context=True, random_state=0).fit(X, Y)
    other = X[:30].assign(site="new", dose=X["dose"][:30] + 0.005)
    models = {
        "fitted": model,
        "number": MetaGPRegressor("site", random_state=0).fit(X, np.exp(Y + X["dose"] / 2)),
        "fixed": model.for_task(X[X["site"] == "s7"]),
        "student": model.student(other, Y[:30], start="population"),
    }
    for name, each in models.items():
        each.save(folder / name)
    return {name: folder / name for name in models}


def inputs_of(model):
    return model._table.encoder(model.schema_.read(X))


def rows_in_arrays(path):
    """How many of the table's rows, under the file's own scaling, begin a line of an array."""
    rows = inputs_of(load(path))
    found = np.zeros(len(rows), dtype=bool)
    with ZipFile(path) as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if "npy" in name]
    for array in arrays:
        if array.ndim == 2 and array.dtype.kind == "f" and array.shape[1] >= rows.shape[1]:
            for line in array[:, : rows.shape[1]]:
                found |= np.abs(rows - line).max(axis=1) < 1e-5
    return found.sum()


def told_by_span(path):
    """The AUC for whether a row was of a task, by how far it is off the span of its factor."""
    model = load(path)
    experts, inputs = model._engine.experts, inputs_of(model)
    phi, held = experts.basis.features(inputs).phi, experts.posteriors[0].covariances
    distances = []
    for first, rank in zip(held.firsts, held.ranks, strict=True):
        span = np.linalg.qr(held.factors[first : first + rank].T.astype(float))[0]
        distances.append(np.linalg.norm(phi - phi @ span @ span.T, axis=1))
    is_member = model.tasks_[:, None] == X["site"].to_numpy()
    return roc_auc_score(is_member.ravel(), -np.ravel(distances))


def found_by_inverting(path):
    """The share of the tasks of one row whose own part of the mean points straight at that row."""
    model = load(path)
    experts = model._engine.experts
    (posterior,), phi = experts.posteriors, experts.basis.features(inputs_of(model)).phi
    # An exact posterior has μ = Kt α, where a task's α is a sum of its rows' features.
    prior = posterior.prior
    own = np.linalg.solve(
        prior.loadings @ prior.loadings.T + np.diag(prior.private), posterior.means
    )
    guesses = np.abs(own @ (phi / np.linalg.norm(phi, axis=1, keepdims=True)).T).argmax(axis=1)
    is_right = X["site"].to_numpy()[guesses] == model.tasks_
    return is_right[X["site"].value_counts()[model.tasks_] == 1].mean()


def test_each_way_finds_rows_in_a_format_2_file():
    assert rows_in_arrays(OLD) > 50
    assert told_by_span(OLD) > 0.99
    assert found_by_inverting(OLD) > 0.3


@pytest.mark.parametrize("name", ["fitted", "number", "fixed", "student"])
def test_no_array_holds_a_row(files, name):
    assert rows_in_arrays(files[name]) == 0


@pytest.mark.parametrize("name", ["fitted", "number"])
def test_no_task_spans_its_rows_or_points_at_them(files, name):
    assert told_by_span(files[name]) == pytest.approx(0.5, abs=0.01)
    assert found_by_inverting(files[name]) < 0.03


def shown_rows_found(path, kind, labels):
    """The share of later labels' rows that lie in the span of what the covariance lost.

    Also the share that a sparse fit to the mean's move picks out from among all the rows.
    """
    model = load(path)
    kernel = replace(model._engine, ensemble=model._engine.ensemble.of_kernel())
    model, experts, found = model._with(model._table, kernel), kernel.experts, []
    phi, source = experts.basis.features(inputs_of(model)).phi, list(model.tasks_).index("s7")
    for rows in np.random.default_rng(0).permutation(len(X))[: 6 * labels].reshape(6, -1):
        shown = X.iloc[rows].assign(site="s7"), Y.iloc[rows]
        if kind == "student":
            before = blank_start(experts)
            after = model.student(*shown)._engine.experts.exactly(np.arange(1))
        else:
            before, site = experts.exactly(np.array([source])), model.adapt(*shown)
            after = site.for_task(shown[0])._engine.fixed.reading.active[0].gaussians
        V = before.covariances[0, 0]
        links = phi @ V / np.linalg.norm(phi @ V, axis=1, keepdims=True)
        span = np.linalg.eigh(V - after.covariances[0, after.groups[0]])[1][:, -labels - 1 :]
        off = np.linalg.norm(links - links @ span @ span.T, axis=1)
        move = np.linalg.solve(V, after.means[0, 0] - before.means[0, 0])
        units = phi / np.linalg.norm(phi, axis=1, keepdims=True)
        picked = orthogonal_mp(units.T, move, n_nonzero_coefs=labels) != 0
        found.append([np.mean(off[rows] < 1e-4), np.mean(picked[rows])])
    return np.mean(found, axis=0)


@pytest.mark.filterwarnings("ignore:Orthogonal matching pursuit ended")
@pytest.mark.parametrize("kind", ["student", "fixed"])
def test_later_labels_give_their_rows_back_in_format_2_and_not_now(files, kind):
    assert shown_rows_found(OLD, kind, 1).min() > 0.8
    assert shown_rows_found(OLD, kind, 10)[0] > 0.9
    for labels in (1, 10):
        in_span, picked = shown_rows_found(files["fitted"], kind, labels)
        assert in_span == 0
        assert picked < 0.1


def test_a_site_fixed_on_under_five_rows_keeps_nothing_of_them(files, tmp_path):
    model, rows = load(files["fitted"]), X.assign(site="new")
    sites = [model.for_task(rows[first : first + 4]) for first in (0, 4)]
    assert (sites[0].predict_proba(rows) == sites[1].predict_proba(rows)).all()


def test_a_slight_change_to_one_cell_leaves_a_fixed_sites_file_as_it_was(files, tmp_path):
    """So no cell can be solved for, even by one who knows all the others."""
    model, rows = load(files["fitted"]), X[:30].assign(site="new")
    for name, own in {
        "a": rows,
        "b": rows.assign(dose=rows["dose"] + 1e-6 * (X.index[:30] == 3)),
    }.items():
        model.for_task(own).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def header(path):
    with ZipFile(path) as archive:
        return archive.read("model.json").decode()


def test_a_fixed_site_names_no_other_source(files):
    named = [site for site in X["site"].unique() if json.dumps(site) in header(files["fixed"])]
    assert named == ["s7"]
    assert load(files["fixed"]).task_effects_["rows"].isna().all()


def test_no_rare_text_or_extreme_cell_is_kept(tmp_path):
    rows = X[:200].assign(age=X["age"].mask(X.index == 3, 103.217))
    rows.loc[[5, 6, 7, 8], "ward"] = "side room of the mayor"
    MetaGPClassifier("site", random_state=0).fit(rows, Y[:200]).save(tmp_path / "model")
    text = header(tmp_path / "model")
    assert "east" in text
    assert "mayor" not in text
    assert "103.2" not in text


def test_a_model_says_when_it_holds_rows(files):
    fitted, few = load(files["fitted"]), X[:6].assign(site="new")
    assert fitted._rows_held() is fitted.adapt(few, Y[:6]).for_task(few)._rows_held() is None
    assert "6 rows" in fitted.adapt(few)._rows_held()
    assert load(files["student"])._rows_held() is None
    assert "fit again" in load(OLD).for_task(few)._rows_held()
    assert "every training row" in CMTMCClassifier().fit(few[["dose"]], [0, 1] * 3)._rows_held()


def header_of(model, path):
    model.save(path)
    with ZipFile(path) as archive:
        return archive.read("model.json").decode()


def test_a_survey_weight_does_not_make_one_person_five(tmp_path):
    rows = X.assign(remark=["one person", *["usual"] * (len(X) - 1)])
    for weight, is_named in ((7.5, False), (7, True)):
        model = MetaGPClassifier("site").fit(rows, Y, np.r_[weight, np.ones(len(X) - 1)])
        assert ("one person" in header_of(model, tmp_path / "model")) == is_named


@pytest.mark.parametrize("rest", [np.nan, 0.0])
def test_the_few_cells_of_a_nearly_empty_column_cannot_be_worked_out(rest):
    rows = X.assign(rare=[123.4567, 987.6543, *[rest] * (len(X) - 2)])
    inputs = MetaGPClassifier("site").fit(rows, Y)._table.encoder.inputs
    scaling = [one.scaling for one in inputs if one.scaling][-1]
    assert (scaling.power, scaling.mean, scaling.deviation) == (1, 0, 1)
    assert scaling.centre % 64 == 0
    assert scaling.spread * np.sqrt(2) == pytest.approx(1024)


def test_a_fixed_site_names_no_other_source_in_a_feature_that_restates_the_task(tmp_path):
    rows = X.assign(site=np.arange(len(X)) % 4)
    rows["name"] = np.array(["Leeds", "York", "Hull", "Bath"])[rows["site"]]
    model, own = MetaGPClassifier("site").fit(rows, Y), rows[rows["site"] == 1]
    header = header_of(site := model.for_task(own), tmp_path / "model")
    assert [name for name in rows["name"][:4] if name in header] == ["York"]
    assert site.predict_proba(own) == pytest.approx(model.predict_proba(own))
