"""Classes. The targets are positions among them, and every prediction is their probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from tutelage._words import counted, listed, quoted, require
from tutelage.evaluation import peers
from tutelage.evaluation.folds import Rows, Split
from tutelage.evaluation.measures import (
    Measure,
    Statistic,
    Tallies,
    calibration_slope,
    observed_expected,
    ratio_estimates,
)
from tutelage.evaluation.outcomes.base import Means, Outcome, Refuse, Score, random_intercepts
from tutelage.evaluation.peers import Peer
from tutelage.evaluation.statistics import Groups, ratio
from tutelage.evaluation.statistics.pooling import LOGIT, Estimates
from tutelage.evaluation.statistics.ranking import discrimination
from tutelage.evaluation.statistics.regression import BINOMIAL, SAME, Points, logistic_slopes
from tutelage.gp.arrays import Array, Mask

# Without a floor, one confident mistake, or a class absent from training, decides the comparison.
PROBABILITY_FLOOR = 1e-4
SUM_TOLERANCE = 0.02  # so that supplied probabilities may have been rounded
MOST_CLASSES_BOOSTED_ALONE = 5
LOGISTIC_TO_PROBIT = np.pi / 8
_OTHER_PRECISION = "average_precision_of_other_class"


def _auc(tallies: Tallies) -> Estimates:
    return Estimates.normal(tallies["auc"], tallies["auc_logit_variance"], LOGIT)


def _ratio(tallies: Tallies) -> Estimates:
    """The variance of log O/E is (1 − O/n) / O, unless every row had the event."""
    rest = 1 - tallies["observed"] / tallies["weight"]
    return ratio_estimates(tallies, np.where(rest > SAME, rest, _dispersions(tallies)))


def _dispersions(tallies: Tallies) -> Array:
    """The binomial's 1 − p, less the share of the events' variance that the risks explain.

    A task's p is its mean risk, with the odds moved to fit the totals of all tasks.
    """
    n = tallies["weight"]
    observed, expected = (
        np.clip(tallies[key], SAME * n, n - SAME * n) for key in ("observed", "expected")
    )
    shift = logit(ratio(observed.sum(), n.sum())) - logit(ratio(expected.sum(), n.sum()))
    unexplained = ratio(n @ tallies["error_variance"], n @ tallies["outcome_variance"])
    return np.asarray(expit(-logit(expected / n) - shift) * np.fmin(unexplained + SAME, 1))


def slope_estimates(tallies: Tallies) -> Estimates:
    return Estimates.normal(tallies["calibration_slope"], tallies["slope_variance"])


HIGHER = "higher is better"
LOG_LOSS = Measure(
    "log_loss",
    "log loss",
    "Minus the log of the probability given to the true class. Lower is better.",
)
BRIER = Measure(
    "brier", "Brier score", "The mean squared error of the probabilities. Lower is better."
)
ACCURACY = Measure(
    "accuracy", "accuracy", "The share of rows whose likeliest class is the true one.", HIGHER
)
AUC = Statistic(
    "auc",
    "AUC",
    "The chance that a positive row gets a higher probability than a negative row of the same "
    "task, also called the c-statistic. A guess scores 0.5.",
    HIGHER,
    estimate=_auc,
    scale=LOGIT,
)
AVERAGE_PRECISION = Measure(
    "average_precision",
    "average precision",
    "The share of positives among the rows ranked as high as a positive row, on average. Higher "
    "is better.",
    HIGHER,
)


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    values: NDArray[Any]  # in y's own dtype
    positive: int | None = None  # a position among them
    named: bool = False  # whether the user chose it

    name, noun, family = "classes", "class", BINOMIAL
    scores: ClassVar[tuple[Measure, ...]] = (LOG_LOSS, BRIER, ACCURACY, AUC, AVERAGE_PRECISION)
    bias = observed_expected(estimate=_ratio, dispersions=_dispersions)
    statistics = (AUC, bias, calibration_slope(estimate=slope_estimates))
    headline = AUC
    why_missing = "one class only, too few rows of a class, or classes that separate perfectly"
    totals_meaning = (
        "Observed is how many of them had the class, and expected is the sum of their "
        "probabilities."
    )

    @property
    def classes(self) -> list[Any]:
        return list(pd.Index(self.values).tolist())

    def with_positive(self, pos_label: Any, counts: NDArray[Any]) -> Self:
        """With the named class as the positive one or, failing that, the rarer of two."""
        if pos_label is None:
            return replace(self, positive=int(counts[1] <= counts[0]) if len(counts) == 2 else None)
        require(
            pos_label in self.classes,
            f"The positive class {pos_label!r} is not among the labels, which are "
            f"{listed(self.classes)}.",
        )
        return replace(self, positive=self.classes.index(pos_label), named=True)

    def decode(self, targets: NDArray[Any]) -> Any:
        return self.values[targets]

    def coded(self) -> Self:
        return replace(self, values=np.arange(len(self.values)))

    def responses(self, rows: Rows) -> Array:
        return self._indicators(rows.targets)[:, int(len(self.values) == 2) :]

    def can_adapt(self, targets: NDArray[Any], trained: NDArray[Any]) -> Mask:
        return np.isin(targets, trained)

    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        few = len(np.unique(targets)) <= MOST_CLASSES_BOOSTED_ALONE
        return peers.LOGISTIC, peers.BOOSTED_CLASSES if few else peers.BOOSTED_MANY_CLASSES

    def peer_losses(self, means: Array, y: Array) -> Array:
        given = means[np.arange(len(y)), y.astype(np.intp)]
        return np.asarray(-np.log(np.maximum(given, PROBABILITY_FLOOR)))

    def check_estimator(self, estimator: Any, subject: str) -> None:
        require(
            hasattr(estimator, "predict_proba"),
            f"{subject} must be a classifier with predict_proba.",
        )

    def read_score(self, table: pd.DataFrame, rows: Rows, name: str, refuse: Refuse) -> Score:
        values, classes = table.to_numpy(), self.classes
        refuse(((values < 0) | (values > 1)).any(axis=1), "is not a probability, from 0 to 1,")
        if values.shape[1] == 1 and len(classes) == 2:
            return self._read_one_column(values, rows, name)
        require(
            values.shape[1] == len(classes),
            f"The baseline {quoted(name)} has {counted(values.shape[1], 'column')}, but "
            f"{len(classes)} classes need a probability each.",
        )
        refuse(np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE, "does not sum to one")
        columns = list(table) if set(table) == set(classes) else classes
        return Score(values[:, [columns.index(value) for value in classes]])

    def _read_one_column(self, values: Array, rows: Rows, name: str) -> Score:
        """Unless a class is named, a score is of 1 rather than 0, or else of the rarer class."""
        classes, used = self.classes, rows.weights > 0
        k = 1 if classes == [0, 1] and not self.named else int(self.positive or 0)
        both = np.where(np.arange(2) == k, values, 1 - values)
        everyone = Groups(np.zeros(used.sum()), rows.weights[used])
        auc, variance, _ = discrimination(both[used], rows.targets[used], everyone, [k])
        require(
            self.named or not (auc == 0 or Estimates.normal(auc, variance, LOGIT).high < 0.5),
            f"{quoted(name)} is read as the probability of {quoted(classes[k])}, but it is higher "
            f"for rows of {quoted(classes[1 - k])}. Name the class whose probability it is, with "
            "pos_label or --positive.",
        )
        return Score(both, f"the probability of class {quoted(classes[k])}", k != self.positive)

    def means(self, estimator: Any, X: Any) -> Array:
        """A column for every class, of zeros for one that the estimator never saw."""
        given = estimator.predict_proba(X)
        classes, known = self.classes, pd.Index(estimator.classes_).tolist()
        require(
            set(known) <= set(classes),
            f"A baseline predicts the classes {listed(known)}, but y holds {listed(classes)}.",
        )
        probabilities = np.zeros((len(X), len(classes)))
        probabilities[:, [classes.index(value) for value in known]] = given
        return probabilities

    def distribution(self, model: Any, X: Any) -> Array:
        return self.means(model, X)

    def update(self, split: Split, means: Means) -> Array:
        """An intercept in the log odds of each class against the rest."""

        def conditional(probabilities: Array, variance: float) -> Array:
            odds = logit(np.clip(probabilities, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR))
            return np.asarray(odds * np.sqrt(1 + LOGISTIC_TO_PROBIT * variance))

        eta, variance = random_intercepts(
            split, means, BINOMIAL.terms, self._indicators, conditional
        )
        shares = expit(eta / np.sqrt(1 + LOGISTIC_TO_PROBIT * variance))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def _indicators(self, targets: NDArray[Any]) -> Array:
        return np.asarray(np.eye(len(self.values))[targets])

    def tabulate(self, distribution: Array, targets: NDArray[Any]) -> pd.DataFrame:
        return pd.DataFrame(distribution, columns=self.classes)

    def losses(self, table: pd.DataFrame, targets: NDArray[Any]) -> Array:
        return self.peer_losses(table.to_numpy(), targets)

    def pairs(self, table: pd.DataFrame, targets: NDArray[Any]) -> tuple[Array, Array]:
        """Whether each row has the positive class, or else its likeliest, and the chance given."""
        p = table.to_numpy()
        claimed = p.argmax(axis=1) if self.positive is None else self.positive
        # A sum of weighted experts can pass one by a rounding error.
        return 1.0 * (targets == claimed), np.clip(p[np.arange(len(p)), claimed], 0, 1)

    def tally(self, table: pd.DataFrame, rows: Rows, tasks: Groups) -> Tallies:
        """With no positive class, AUC and average precision are means over a task's classes."""
        p, labels = table.to_numpy(), rows.targets
        ranked = range(p.shape[1]) if self.positive is None else [self.positive]
        auc, auc_variance, average_precision = discrimination(p, labels, tasks, ranked)
        slope, variance = logistic_slopes(*self.pairs(table, labels), tasks)
        tallies = {
            "brier": tasks.mean(np.mean((p - self._indicators(labels)) ** 2, axis=1)),
            "accuracy": tasks.mean(p.argmax(axis=1) == labels),
            "auc": auc,
            "auc_logit_variance": auc_variance,
            "average_precision": average_precision,
            "calibration_slope": slope,
            "slope_variance": variance,
        }
        if len(self.values) == 2:  # so that `adopt` can make the other class the positive one
            other = [int(not self.positive)]
            tallies[_OTHER_PRECISION] = discrimination(p, labels, tasks, other)[2]
        return tallies

    def predictions(self, table: pd.DataFrame) -> pd.DataFrame:
        likeliest = self.decode(table.to_numpy().argmax(axis=1))
        return pd.DataFrame({"prediction": likeliest}, table.index)

    def probabilities(self, table: pd.DataFrame) -> pd.DataFrame | None:
        return table

    @property
    def pos_label(self) -> Any:
        return None if self.positive is None else self.classes[self.positive]

    @property
    def subject(self) -> str:
        if self.positive is None:
            return "The probabilities of the model's predicted classes"
        return super().subject

    @property
    def axis_names(self) -> tuple[str, str]:
        event = "the predicted class" if self.positive is None else "class {}"
        return f"probability given to {event}", "share of rows that have it"

    def totals(self, observed: float, expected: float, rows: float) -> str:
        event = (
            "the predicted class" if self.positive is None else f"class {quoted(self.pos_label)}"
        )
        return f"{counted(round(observed), 'row')} had {event} where it expected {expected:,.0f}"

    def notes(self, tallies: Tallies) -> Iterator[str]:
        if self.positive is None:
            yield (
                "No positive class was named, so AUC and average precision are means over the "
                f"{len(self.values)} classes, and calibration is of each row's likeliest class."
            )
        else:
            share = tallies["observed"].sum() / tallies["weight"].sum()
            chosen = "later of two equally common" if share == 0.5 else "rarer of the two"
            reason = f"chosen as the {chosen}; name another with pos_label or --positive"
            yield (
                f"The positive class is {quoted(self.pos_label)} ({share:.1%} of the rows), "
                f"{'as specified' if self.named else reason}."
            )
        if unranked := int(tallies["tasks"] @ np.isnan(tallies["auc"])):
            yield (
                "AUC and average precision leave out tasks that lack positive or negative rows: "
                f"{unranked:,} here. The other scores include them."
            )

    def fold_notes(self, folds: Sequence[tuple[NDArray[Any], NDArray[Any]]]) -> Iterator[str]:
        if unseen := {k for train, test in folds for k in np.setdiff1d(test, train)}:
            yield (
                "Some folds learn from no row of a class, so that no method can predict "
                f"it: {listed(self.classes[k] for k in sorted(unseen))}. Log loss counts such rows "
                f"at probability {PROBABILITY_FLOOR:g}."
            )

    def record(self) -> dict[str, Any]:
        classes = [each if isinstance(each, str | int) else str(each) for each in self.classes]
        positive = None if self.positive is None else classes[self.positive]
        return {"classes": classes, "positive": positive, "positive_was_named": self.named}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        classes, positive = record["classes"], record["positive"]
        position = None if positive is None else classes.index(positive)
        return cls(np.array(classes, dtype=object), position, record["positive_was_named"])

    def shared(self, parts: Sequence[tuple[Outcome, Tallies]], pos_label: Any) -> Outcome:
        """One site's rarer class may be the commoner over all, so a choice by default is remade."""
        counts = np.zeros(len(self.values))
        for part, tallies in parts:
            if isinstance(part, Classes) and part.classes == self.classes:
                pos_label = part.pos_label if pos_label is None and part.named else pos_label
                observed, rows = tallies["observed"].sum(), tallies["weight"].sum()
                counts += np.where(
                    np.arange(len(counts)) == part.positive, observed, rows - observed
                )
        if pos_label is not None and str(pos_label) in self.classes:  # as `record` wrote it
            pos_label = str(pos_label)
        return self.with_positive(pos_label, counts)

    def adopt(
        self, other: Outcome, tallies: Tallies, points: Points
    ) -> tuple[Tallies, Points] | None:
        if type(other) is not type(self) or other.classes != self.classes:
            return None
        if other.positive == self.positive:
            return tallies, points
        if len(self.values) > 2 or other.named:
            return None
        turned = dict(tallies)
        turned |= {key: tallies["weight"] - tallies[key] for key in ("observed", "expected")}
        turned["average_precision"] = tallies[_OTHER_PRECISION]
        turned[_OTHER_PRECISION] = tallies["average_precision"]
        points = points._replace(observed=1 - points.observed, predicted=1 - points.predicted)
        return turned, points


RPS = Measure(
    "rps",
    "RPS",
    "The ranked probability score: the squared error of the probability of passing each class, "
    "averaged over the cuts between classes. A near miss costs less. Lower is better.",
)


class OrderedClasses(Classes):
    """Three or more, held in their declared order."""

    scores = (*Classes.scores, RPS)

    def decode(self, targets: NDArray[Any]) -> Any:
        ordered = pd.Categorical.from_codes(targets, self.values, ordered=True)
        return ordered.remove_unused_categories()

    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        return peers.PROPORTIONAL_ODDS, *super().peers(targets)

    def read_score(self, table: pd.DataFrame, rows: Rows, name: str, refuse: Refuse) -> Score:
        """Columns that do not name their classes are in sorted order, as `predict_proba`'s are."""
        if table.shape[1] == len(self.values) and set(table) != set(self.classes):
            table = table.set_axis(pd.Index(self.values).sort_values(), axis=1)
        return super().read_score(table, rows, name, refuse)

    def tally(self, table: pd.DataFrame, rows: Rows, tasks: Groups) -> Tallies:
        errors = np.cumsum(table.to_numpy() - self._indicators(rows.targets), axis=1)[:, :-1]
        return {**super().tally(table, rows, tasks), "rps": tasks.mean(np.mean(errors**2, axis=1))}
