"""Machine teaching: the cheapest examples that bring a Bayesian learner to a target.

After X. Zhu, "Machine Teaching for Bayesian Learners in the Exponential Family", NIPS 2013.
"""

from tutelage.teaching.api import impedance, random_impedances, teach, teach_in_groups
from tutelage.teaching.classroom.groups import GroupLessons
from tutelage.teaching.classroom.lesson import ClassLesson
from tutelage.teaching.classroom.room import Classroom
from tutelage.teaching.domain import Domain
from tutelage.teaching.efforts import Separation
from tutelage.teaching.learner import Learner
from tutelage.teaching.learners.base.exponential_family import ExponentialFamily
from tutelage.teaching.learners.bernoulli import BetaBernoulli
from tutelage.teaching.learners.categorical import DirichletCategorical
from tutelage.teaching.learners.concepts import ConceptClass, teaching_dimension
from tutelage.teaching.learners.gamma import GammaExponential, GammaPoisson
from tutelage.teaching.learners.model_choice import ModelChoice
from tutelage.teaching.learners.naive_bayes import NaiveBayes
from tutelage.teaching.learners.normal_inverse_wishart import NormalInverseWishart
from tutelage.teaching.learners.normal_mean import NormalMean
from tutelage.teaching.learners.regression import BayesianRegression
from tutelage.teaching.learners.threshold import Threshold
from tutelage.teaching.lesson import Lesson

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
    "ModelChoice",
    "NaiveBayes",
    "NormalInverseWishart",
    "NormalMean",
    "Separation",
    "Threshold",
    "impedance",
    "random_impedances",
    "teach",
    "teach_in_groups",
    "teaching_dimension",
]
