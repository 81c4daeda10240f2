import numpy as np
import pytest
from scipy import stats

from tutelage import plots
from tutelage.teaching import (
    BetaBernoulli,
    Classroom,
    ConceptClass,
    DirichletCategorical,
    NaiveBayes,
    NormalInverseWishart,
)


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def names(ax):
    ax.figure.draw_without_rendering()
    return [label.get_text() for label in ax.get_yticklabels()]


def test_one_number_is_drawn_as_densities(ax):
    prior = BetaBernoulli(2, 8)
    drawn = lines(plots.beliefs(prior, prior.update([1, 1, 1, 0]), 0.6, ax=ax))
    for label, belief in [("prior", stats.beta(2, 8)), ("posterior", stats.beta(5, 9))]:
        x, height = drawn[label].get_data()
        np.testing.assert_allclose(height, belief.pdf(x) / belief.pdf(x).max(), atol=1e-3)
    assert drawn["target"].get_xdata()[0] == 0.6


def test_several_numbers_are_drawn_as_medians_and_intervals(ax):
    prior, target = DirichletCategorical([6, 3, 1]), [0.1, 0.3, 0.6]
    plots.beliefs(prior, prior.update([2, 2]), target, names=["a", "b", "c"], ax=ax)
    posterior = stats.beta([6, 3, 3], [6, 9, 9])
    assert names(ax) == ["a", "b", "c"]
    np.testing.assert_allclose(lines(ax)["posterior"].get_xdata(), posterior.median())
    np.testing.assert_allclose(lines(ax)["target"].get_xdata(), target)
    ends = np.array(ax.collections[1].get_segments())[..., 0].T
    np.testing.assert_allclose(ends, posterior.interval(0.95))


def test_of_many_hypotheses_the_target_is_among_those_shown(ax):
    prior = ConceptClass(np.eye(100))
    plots.beliefs(prior, prior.update(([77], [1])), 77, ax=ax)
    posterior = lines(ax)["posterior"]
    (line,) = np.flatnonzero(posterior.get_xdata())
    assert ax.yaxis.get_major_formatter()(line) == "77"
    assert "30 of 100" in ax.get_xlabel()


def test_words_are_named_with_their_class(ax):
    prior, target = NaiveBayes([1, 1], np.ones((2, 3))), ([0.5, 0.5], np.full((2, 3), 1 / 3))
    plots.beliefs(prior, prior, target, part="word", names=["x", "y", "z"], ax=ax)
    assert names(ax)[2:4] == ["z (class 0)", "x (class 1)"]
    with pytest.raises(ValueError, match="'class', 'word', not 'mean'"):
        plots.beliefs(prior, prior, target, part="mean", ax=ax)


@pytest.mark.parametrize("part", ["mean", "variance"])
def test_a_barely_proper_prior_does_not_hide_the_posterior(ax, part):
    prior = NormalInverseWishart([1, 1], 1, 1.00001, 1e-5 * np.eye(2))
    posterior = prior.update(np.random.default_rng(0).normal(size=(10, 2)))
    plots.beliefs(prior, posterior, (np.zeros(2), np.eye(2)), part=part, ax=ax)
    assert np.ptp(ax.get_xlim()) < 20


def test_a_users_own_learner_is_refused(ax):
    with pytest.raises(ValueError, match="built-in"):
        plots.beliefs(object(), object(), 0.5, ax=ax)


def test_each_pupil_of_a_class_has_a_named_line(ax):
    room = Classroom([BetaBernoulli(1, 9), BetaBernoulli(6, 2)])
    drawn = lines(plots.beliefs(room, room.update([1, 1, 0]), 0.5, pupils=["x", "y"], ax=ax))
    assert names(ax) == ["x", "y"]
    np.testing.assert_allclose(drawn["prior"].get_xdata(), stats.beta.median([1, 6], [9, 2]))
    np.testing.assert_allclose(drawn["posterior"].get_xdata(), stats.beta.median([3, 8], [10, 3]))
    with pytest.raises(ValueError, match="must hold 2 names"):
        plots.beliefs(room, room, 0.5, pupils=["x"], ax=ax)


def test_with_several_numbers_each_has_a_band_of_pupils(ax):
    alphas = np.array([[6, 3, 1], [1, 2, 7]])
    room = Classroom(map(DirichletCategorical, alphas))
    x, y = lines(plots.beliefs(room, room, [0.1, 0.3, 0.6], ax=ax))["prior"].get_data()
    np.testing.assert_allclose(x, stats.beta.median(alphas, 10 - alphas).T.ravel())
    assert np.rint(y).tolist() == [0, 0, 1, 1, 2, 2]
