"""MetaGPRegressor among scikit-learn's tools."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from tutelage import MetaGPRegressor


@parametrize_with_checks([MetaGPRegressor()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)
