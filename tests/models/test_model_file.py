"""Saving and loading, and files that have come to harm."""

import errno
import io
import json
import os
from functools import reduce
from operator import getitem
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.exceptions import NotFittedError

from tutelage import CMTMCClassifier, MetaGPClassifier, load
from tutelage import _limits as limits
from tutelage.persistence import archive as model_file


def test_a_loaded_model_is_the_same_in_every_way(ruled, clinics, tmp_path):
    X, _ = clinics(["s2", "new", None], 20, seed=3)
    ruled.save(str(tmp_path / "model"))
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == ruled.get_params()
    assert (loaded.schema_, loaded.n_iter_) == (ruled.schema_, ruled.n_iter_)
    assert_array_equal(loaded.predict_proba(X), ruled.predict_proba(X))
    assert_frame_equal(loaded.diagnose(X), ruled.diagnose(X), check_exact=True)
    assert_frame_equal(loaded.task_correlation_, ruled.task_correlation_, check_exact=True)
    assert_series_equal(loaded.feature_relevance_, ruled.feature_relevance_, check_exact=True)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_numpy_parameters_are_saved_as_plain_ones(small, tmp_path):
    model = MetaGPClassifier(np.int64(0), context=np.False_, random_state=np.random.RandomState(0))
    model.fit(*small).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.task, loaded.context, loaded.random_state) == (0, False, None)


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        MetaGPClassifier().save(tmp_path / "model")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(("module", "step"), [(model_file.npy, "write_array"), (os, "fsync")])
def test_a_failed_save_leaves_the_earlier_file_and_no_other(
    model, tmp_path, monkeypatch, failure, module, step
):
    def fail(*arguments, **options):
        raise failure

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(module, step, fail)
    with pytest.raises(type(failure)):
        model.save(tmp_path / "model")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model": "earlier"}


def test_a_missing_folder_or_file_is_named(model, tmp_path):
    for action in (model.save, load):
        with pytest.raises(FileNotFoundError, match=r"absent.sites\.tutelage"):
            action(tmp_path / "absent" / "sites.tutelage")


def test_a_model_past_the_size_limit_is_neither_written_nor_read(model, tmp_path, monkeypatch):
    model.save(tmp_path / "large")
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    monkeypatch.setattr(model_file, "MOST_HEADER_BYTES", 100_000)
    for action in (model.save, load):
        with pytest.raises(ValueError, match=r"large unpacks to .* past the limit"):
            action(tmp_path / "large")


class Saved:
    """A small model's file, taken apart so that a test can spoil one piece of it."""

    def __init__(self, model, rows, path):
        model.save(path)
        self.rows, self.path, self.whole = rows, path, path.read_bytes()
        self.expected = model.predict_proba(rows)
        with ZipFile(path) as archive:
            self.members = {name: archive.read(name) for name in archive.namelist()}

    def header(self):
        return json.loads(self.members["model.json"])

    def arrays(self):
        names = [name for name in self.members if name != "model.json"]
        return {name: np.load(io.BytesIO(self.members[name])) for name in names}

    def write(self, changes, **options):
        with ZipFile(self.path, "w", **options) as archive:
            for name, contents in (self.members | changes).items():
                if contents is not None:
                    archive.writestr(name, contents)

    def write_entry(self, keys, value):
        header = self.header()
        reduce(getitem, keys[:-1], header)[keys[-1]] = value
        self.write({"model.json": json.dumps(header)})

    def write_array(self, name, array):
        np.save(stream := io.BytesIO(), array)
        self.write({name: stream.getvalue()})

    def opened(self):
        """The model, or None if it is refused by the file's name."""
        try:
            return load(self.path)
        except ValueError as error:
            if str(self.path) in str(error):
                return None
            raise

    def assert_refused_or_sound(self):
        if (model := self.opened()) is not None:
            chances = model.predict_proba(self.rows)
            assert chances.min() >= 0
            assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
            if isinstance(model, MetaGPClassifier):
                assert not model.diagnose(self.rows)["novelty"].isna().any()


@pytest.fixture(scope="module", params=["default", "published"])
def saved(request, clinics, tmp_path_factory):
    X, y = clinics(["a", "b", "c", "labelled", "primed", "new", None], 12, seed=0)
    X, seen = X[["site", "dose", "weight", "smoker"]], slice(36)
    if request.param == "default":
        model = MetaGPClassifier("site", context=True, n_basis=6, random_state=0)
        model = model.fit(X[seen], y[seen]).adapt(X[30:42], y[30:42]).adapt(X[48:54])
    else:
        model = CMTMCClassifier("site").fit(X[seen], y[seen])
    return Saved(model, X[24::4].to_numpy(), tmp_path_factory.mktemp("saved") / "harmed.tutelage")


def entries(tree, keys=()):
    """The keys of every entry of a header, with the entry."""
    children = tree.items() if isinstance(tree, dict) else enumerate(tree)
    for key, child in children:
        yield (*keys, key), child
        if isinstance(child, dict | list):
            yield from entries(child, (*keys, key))


def test_a_file_that_was_unpacked_and_zipped_again_still_opens(saved):
    saved.write({}, compression=ZIP_DEFLATED)
    assert saved.opened() is not None


@pytest.mark.parametrize("contents", [b"", b"site,dose\na,1\n", b"PK\x05\x06" + bytes(18)])
def test_another_kind_of_file_is_refused_by_name(contents, tmp_path):
    (tmp_path / "sheet.csv").write_bytes(contents)
    with pytest.raises(ValueError, match=r"sheet\.csv is damaged, or is not a Tutelage model"):
        load(tmp_path / "sheet.csv")


def test_a_newer_file_is_refused_by_name_whatever_else_it_holds(saved):
    saved.write({"model.json": json.dumps({"format": "tutelage", "version": 99, "parts": []})})
    with pytest.raises(ValueError, match=r"harmed\.tutelage is in model format 99.*Upgrade"):
        load(saved.path)


def test_a_file_that_lacks_any_member_is_refused(saved):
    for name in saved.members:
        saved.write({name: None})
        assert saved.opened() is None


def test_an_array_cannot_be_used_twice_to_pass_the_size_limit(saved):
    first, second, *_ = (keys for keys, _ in entries(saved.header()) if keys[-1] == "array")
    saved.write_entry(second, reduce(getitem, first, saved.header()))
    with pytest.raises(ValueError, match="an array is used twice"):
        load(saved.path)


def test_a_pickled_array_is_refused(saved):
    saved.write_array("0.npy", np.array(["ill", "well"], dtype=object))
    assert saved.opened() is None


def test_an_array_that_claims_more_than_it_holds_is_refused(saved):
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), claim)
    saved.write({"1.npy": stream.getvalue()})
    assert saved.opened() is None


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_short_is_refused(saved, share):
    saved.path.write_bytes(saved.whole[: int(share * len(saved.whole))])
    assert saved.opened() is None


@settings(max_examples=100)
@given(st.data())
def test_a_changed_byte_is_refused_or_changes_nothing(saved, data):
    changed = bytearray(saved.whole)
    changed[data.draw(st.sampled_from(range(len(changed))))] ^= data.draw(st.integers(1, 255))
    saved.path.write_bytes(changed)
    if (model := saved.opened()) is not None:
        assert_array_equal(model.predict_proba(saved.rows), saved.expected)


ENTRIES = [None, True, -1, 0, 3, 10**30, -1.0, 0.0, 5e-324, 9e8, 1e308, np.nan, "", "word", [], {}]


@settings(max_examples=150)
@given(st.data())
def test_an_edited_header_is_refused_or_predicts_probabilities(saved, data):
    keys, old = data.draw(st.sampled_from(list(entries(saved.header()))))
    alike = [value for value in ENTRIES if type(value) is type(old)]
    shorter_or_longer = [old[1:], old + old] if isinstance(old, list) else []
    saved.write_entry(keys, data.draw(st.sampled_from(ENTRIES + 8 * (alike + shorter_or_longer))))
    saved.assert_refused_or_sound()


def test_no_scale_that_is_out_of_all_proportion_breaks_a_prediction(saved):
    for keys, _ in entries(saved.header()):
        if keys[-1] in ("amplitude", "intercept_scale", "score_scale"):
            saved.write_entry(keys, 9e8)
            saved.assert_refused_or_sound()


def test_a_model_that_was_never_fixed_cannot_claim_a_task(saved):
    saved.write_entry(("table", "only_task"), "a")
    assert saved.opened() is None


HARMS = [
    *(lambda a, v=v: np.full(a.shape, v) for v in (0, -1, 99, 0.0, -1.0, 5e-324, 9e8, -9e8, 1e300)),
    *(lambda a, v=v: np.where(a == a.flat[0], v, a) for v in (np.nan, np.inf, 9e8, -9e8)),
    *(lambda a, kind=kind: a.astype(kind) for kind in (np.float16, np.longdouble, np.uint8, str)),
    *(np.negative, np.transpose, np.ravel, np.sum),
    *(lambda a: a[1:], lambda a: a[:0], lambda a: a[..., 1:], lambda a: a[None]),
]


@settings(max_examples=150)
@given(st.data())
def test_an_edited_array_is_refused_or_predicts_probabilities(saved, data):
    numeric = [(name, a) for name, a in saved.arrays().items() if a.size and a.dtype.kind in "if"]
    name, array = data.draw(st.sampled_from(numeric))
    with np.errstate(all="ignore"):
        saved.write_array(name, data.draw(st.sampled_from(HARMS))(array))
    saved.assert_refused_or_sound()
