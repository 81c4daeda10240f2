"""The form in which each kind of class is taught."""

from collections.abc import Sequence

from tutelage.teaching.arrays import Array
from tutelage.teaching.classroom import conjugate, others
from tutelage.teaching.classroom.pupils import Pupils
from tutelage.teaching.learner import Teachable
from tutelage.teaching.learners.base.conjugate import Conjugate
from tutelage.teaching.learners.base.one_parameter import ScalarFamily
from tutelage.teaching.learners.bernoulli import BetaBernoulli
from tutelage.teaching.learners.categorical import DirichletCategorical
from tutelage.teaching.learners.concepts import ConceptClass
from tutelage.teaching.learners.model_choice import ModelChoice
from tutelage.teaching.learners.naive_bayes import NaiveBayes
from tutelage.teaching.learners.normal_inverse_wishart import NormalInverseWishart
from tutelage.teaching.learners.normal_mean import NormalMean
from tutelage.teaching.learners.regression import BayesianRegression
from tutelage.teaching.learners.threshold import Threshold

# The first that fits is taken.
_FORMS: dict[type, type[Pupils | conjugate.ConjugateClass]] = {
    BetaBernoulli: conjugate.BernoulliClass,
    ScalarFamily: conjugate.ScalarClass,
    DirichletCategorical: conjugate.CategoricalClass,
    NormalMean: conjugate.NormalMeanClass,
    NormalInverseWishart: conjugate.GaussianClass,
    Conjugate: conjugate.ConjugateClass,
    BayesianRegression: others.RegressionClass,
    NaiveBayes: others.NaiveBayesClass,
    Threshold: others.ThresholdClass,
    ModelChoice: others.ModelChoiceClass,
    ConceptClass: others.ConceptLearnerClass,
    Teachable: Pupils,
}


def fastest(learners: Sequence[Teachable], weights: Array, worst: bool) -> Teachable:
    """A learner with the losses of these pupils, who all differ and all have some weight."""
    first = learners[0]
    if len(learners) == 1:
        return first
    if isinstance(first, NormalMean) and first.n_statistics == 1:
        return conjugate.ScalarClass(learners, weights, worst)
    form = next(form for kind, form in _FORMS.items() if isinstance(first, kind))
    return form(learners, weights, worst)
