"""Classes of the learners that have solvers of their own, apart from the conjugate one."""

from dataclasses import replace

import numpy as np

from tutelage.teaching.arrays import take
from tutelage.teaching.classroom.pupils import Pupils
from tutelage.teaching.efforts import Separation
from tutelage.teaching.learners.threshold import Threshold
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import model_points
from tutelage.teaching.solvers.classes.documents import best_for_worst
from tutelage.teaching.solvers.conjugate.documents import Priors, best_documents
from tutelage.teaching.solvers.pool.selection import choose
from tutelage.teaching.solvers.regression.design import best_design


class RegressionClass(Pupils):
    def solve(self, problem: Problem) -> SolverResult:
        return best_design(problem, self.learners, self.as_goal())


class NaiveBayesClass(Pupils):
    def solve(self, problem: Problem) -> SolverResult:
        priors = Priors(
            np.array([pupil.class_alpha for pupil in self.learners]),
            np.array([pupil.word_alpha for pupil in self.learners]),
            self.weights,
        )
        return (best_for_worst if self.worst else best_documents)(problem, priors)


class ThresholdClass(Pupils):
    """One learner over all the pupils' ranges lists the lessons, and the class scores them."""

    def solve(self, problem: Problem) -> SolverResult:
        found = self._widest().solve(problem)
        if not isinstance(problem.effort, Separation):
            return found
        # The best gap depends on the ends of the range, which differ between pupils.
        own = [pupil.solve(problem).examples for pupil in self.learners]
        return SolverResult(min(found.examples, *own, key=problem.impedance_of))

    def choose(self, problem: Problem) -> SolverResult | None:
        return self._widest().choose(problem)

    def fewest(self, problem: Problem) -> SolverResult:
        return self._widest().fewest(problem)

    def _widest(self) -> Threshold:
        return Threshold(min(p.low for p in self.learners), max(p.high for p in self.learners))


class ModelChoiceClass(Pupils):
    def solve(self, problem: Problem) -> SolverResult:
        return model_points.best_points_for_class(problem, self.learners)


class ConceptLearnerClass(Pupils):
    """Every item, with the target's label, is a pool. A larger size is made up with repeats."""

    def solve(self, problem: Problem) -> SolverResult:
        labels = self.first.table[problem.target]
        pool = np.arange(len(labels)), labels
        if problem.size is not None and problem.size >= len(labels):
            return SolverResult(take(pool, np.resize(pool[0], problem.size)), proved=True)
        return replace(choose(replace(problem, pool=pool)), indices=None)
