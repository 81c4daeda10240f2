from dataclasses import replace

import numpy as np
import pytest

from tutelage.evaluation.findings import Findings
from tutelage.evaluation.measures import DIFFERENCE
from tutelage.evaluation.methods import Method
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.outcomes.numbers import CRPS, LINEAR_SLOPE

OUTCOME = Classes(np.array(["well", "ill"]), 1)
ROLES = {"gp": "pooled", "boosting": "pooled", "ours": "supplied"}
WOBBLE = np.array([0.01, -0.01, 0.02, -0.02, 0.0, 0.0])


@pytest.fixture
def findings_of(study_of):
    def findings(sizes=(200,) * 6, factor=1.0, **differences):
        """The model predicts `factor` times the true risk. Rivals' losses differ as given."""
        rng, tasks = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
        risks = rng.uniform(0.1, 0.7, len(tasks))
        labels = rng.binomial(1, risks)
        risks = risks * np.broadcast_to(factor, len(sizes))[tasks]
        study = study_of(OUTCOME, np.column_stack([1 - risks, risks]), labels, tasks)
        own, ones = study.tallies["own"], np.ones(len(study.tallies["own"]["auc"]))
        tallies, methods = {"own": own}, list(study.methods)
        for name, gap in ({"gp": 0.1, "boosting": 0.1} | differences).items():
            changed = {"difference": gap * ones, "difference_variance": 0.09 * ones}
            tallies[name] = own | changed | {"log_loss": own["log_loss"] + gap}
            methods.append(Method(name, ROLES.get(name, "gating"), ""))
        return Findings(replace(study, tallies=tallies, methods=tuple(methods)))

    return findings


def noted(findings, words):
    return [note for note in findings.notes() if words in note]


@pytest.mark.parametrize(("gap", "way"), [(0.05, "lower"), (-0.05, "higher")])
def test_the_verdict_says_which_is_better_and_by_what_share(findings_of, gap, way):
    findings = findings_of(boosting=gap)
    own, rival = findings.study.summary.loc[["own", "boosting"], "log_loss"]
    share = f"{abs(own / rival - 1):.1%} {way}"
    assert f"the model's error (log loss) is {share} than that of " in findings.verdict()[1]


@pytest.mark.parametrize(
    ("boosting", "winner", "words"),
    [
        (0.05 + WOBBLE, "own", "The model beats every method tried that ignores"),
        (-0.1 + WOBBLE, "boosting", "A method that ignores the tasks beats the model"),
        (WOBBLE, None, "no clear winner"),
        (0.2 + 30 * WOBBLE, None, "no clear winner"),  # the worst, but not surely so
    ],
)
def test_the_verdict_follows_the_intervals(findings_of, boosting, winner, words):
    named, verdict = findings_of(boosting=boosting).verdict()
    assert named == winner
    assert words in verdict
    assert "boosting (95% interval" in verdict


def test_tiny_tasks_do_not_decide_the_verdict(findings_of):
    rivals = np.array([*(0.05 + WOBBLE), -0.5, -0.4, -0.3, 0.1])
    findings = findings_of([1000] * 6 + [1, 2, 1, 1], gp=rivals, boosting=rivals)
    assert findings.study.summary["log_loss"].idxmin() == "gp"
    assert findings.study.summary.loc["gp", "difference"] == pytest.approx(0.05, abs=2e-3)
    assert findings.verdict()[0] == "own"


@pytest.mark.parametrize("sizes", [[200], [200] * 4, [200] * 3 + [1] * 10])
@pytest.mark.parametrize("rival", [0.2, -0.2])
def test_too_few_tasks_name_no_winner_however_clear(findings_of, sizes, rival):
    findings = findings_of(sizes, gp=rival, boosting=rival, batch=rival)
    winner, verdict = findings.verdict()
    assert winner is None
    assert "too few tasks to tell" in verdict
    assert not noted(findings, "gating rule")
    assert "nan" not in verdict + findings.on_average() + findings.at_new_task()


@pytest.mark.parametrize(
    ("ours", "winner", "words"),
    [
        (0.1, "own", ". The model beats 'ours'"),
        (0, None, "Neither the model nor 'ours' is clearly better"),
        (-0.1, "ours", "'ours' beats the model"),
    ],
)
def test_a_supplied_baseline_is_judged_apart_from_pooling(findings_of, ours, winner, words):
    named, verdict = findings_of(ours=ours + WOBBLE).verdict()
    assert named == winner
    assert verdict.startswith("The model beats every method tried that ignores")
    assert words in verdict


def test_only_a_clearly_better_gating_rule_is_noted(findings_of):
    (note,) = noted(findings_of(batch=WOBBLE - 0.1, map=0.1), "gating rule")
    assert "'batch' beats" in note
    assert not noted(findings_of(batch=WOBBLE - 0.001), "gating rule")


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (1, "are right on average"),
        (0.85, "are too low on average"),
        (1.15, "are too high on average"),
        (1.4, "are far too high on average"),
        ([0.6, 1.4] * 3, "not clearly too high or too low"),
    ],
)
def test_the_second_sentence_says_which_way_the_model_errs(findings_of, factor, words):
    assert words in findings_of([600] * 6, factor).on_average()


def test_a_large_task_that_is_off_is_not_averaged_away(findings_of):
    findings = findings_of([20_000] + [400] * 30, [0.8] + [1] * 30)
    assert 0.95 < findings.study.heterogeneity.loc["own"].loc["observed_expected", "low"] < 1
    assert "right on average" not in findings.on_average()


def test_right_risks_in_tiny_tasks_are_right_on_average(findings_of):
    findings = findings_of([10] * 500)
    assert "are right on average" in findings.on_average()
    missing = findings.study.by_task["calibration_slope"].xs("own", level="method").isna().sum()
    assert noted(findings, f"{missing} for calibration slope")


def test_the_third_sentence_and_a_note_show_tasks_that_differ(findings_of):
    findings = findings_of([2000] * 6, [0.7, 1, 1, 1, 1, 1.4])
    row = findings.study.heterogeneity.loc["own"].loc["observed_expected"]
    assert row["new_low"] < 1 / 1.4 < 1 / 0.7 < row["new_high"]
    assert f"expected from {row['new_low']:.2f} to {row['new_high']:.2f}" in findings.at_new_task()
    (note,) = noted(findings, "clearly more than 10%")
    assert "in 2 tasks: 't0' (1.4" in note
    assert "No range can be given" in findings_of([200] * 2).at_new_task()


@pytest.mark.parametrize(
    ("measure", "loss", "value", "text"),
    [
        (DIFFERENCE, 0.5, -1e-9, "+0.0000"),
        (LINEAR_SLOPE, 0.5, -0.001, "0.00"),
        (CRPS, 52_300, 52_300.4, "52,300"),
        (CRPS, 2e-5, 2.341e-5, "0.0000234"),
    ],
)
def test_figures_suit_the_outcomes_units_and_zero_has_no_minus(measure, loss, value, text):
    assert format(value, measure.spec(loss)) == text
