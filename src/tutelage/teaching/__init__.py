"""Machine teaching: the cheapest examples that bring a learner to a target.

After X. Zhu, "Machine Teaching for Bayesian Learners in the Exponential Family", NIPS 2013.
"""

from tutelage.teaching.api import impedance, random_impedances, teach, teach_in_groups
from tutelage.teaching.class_lessons import ClassLesson, GroupLessons
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners import Learner
from tutelage.teaching.learners.categorical import DirichletCategorical
from tutelage.teaching.learners.classroom import Classroom
from tutelage.teaching.learners.concepts import ConceptClass, teaching_dimension
from tutelage.teaching.learners.conjugate import ExponentialFamily
from tutelage.teaching.learners.linear import LogisticLearner, RidgeLearner, SVMLearner
from tutelage.teaching.learners.model_choice import ModelChoice
from tutelage.teaching.learners.naive_bayes import NaiveBayes
from tutelage.teaching.learners.normal import NormalInverseWishart, NormalMean
from tutelage.teaching.learners.one_parameter import BetaBernoulli, GammaExponential, GammaPoisson
from tutelage.teaching.learners.regression import BayesianRegression
from tutelage.teaching.learners.threshold import Threshold
from tutelage.teaching.problem import Lesson, Separation

__all__ = [
    "BayesianRegression",
    "BetaBernoulli",
    "ClassLesson",
    "Classroom",
    "ConceptClass",
    "DirichletCategorical",
    "Domain",
    "ExponentialFamily",
    "GammaExponential",
    "GammaPoisson",
    "GroupLessons",
    "Learner",
    "Lesson",
    "LogisticLearner",
    "ModelChoice",
    "NaiveBayes",
    "NormalInverseWishart",
    "NormalMean",
    "RidgeLearner",
    "SVMLearner",
    "Separation",
    "Threshold",
    "impedance",
    "random_impedances",
    "teach",
    "teach_in_groups",
    "teaching_dimension",
]
