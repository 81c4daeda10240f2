import numpy as np
import pytest
from scipy import stats

from tutelage.evaluation.findings.notes import miscalibrated_note, pooling_notes
from tutelage.evaluation.findings.tables import tabulate
from tutelage.evaluation.findings.verdict import Findings
from tutelage.evaluation.measures import number_format
from tutelage.evaluation.rows import Outcome
from tutelage.evaluation.scores import score_classes
from tutelage.evaluation.statistics.groups import Groups

OUTCOME = Outcome("classes", ("well", "ill"), 1)


def findings_of(sizes=(200,) * 6, factor=1.0, **differences):
    """The model predicts `factor` times the true risk. Each rival's losses differ as given, by
    task, and by noise."""
    rng, tasks = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    risks = rng.uniform(0.1, 0.7, len(tasks))
    labels, groups = rng.binomial(1, risks), Groups(tasks, np.ones(len(tasks)))
    risks = risks * np.broadcast_to(factor, len(sizes))[tasks]
    own = score_classes(np.column_stack([1 - risks, risks]), labels, groups, 1)
    scored = {"mixture": own}
    for name, difference in ({"gp": 0.1, "boosting": 0.1} | differences).items():
        noise = groups.centred(rng.normal(0, 0.3, len(tasks)))
        losses = own.losses + np.broadcast_to(difference, len(sizes))[tasks] + noise
        scores = own.scores | {"log_loss": groups.mean(losses)}
        scored[name] = own._replace(losses=losses, scores=scores)
    tables = tabulate(scored, groups, [f"t{k}" for k in range(len(sizes))], "classes")
    return Findings(tables, OUTCOME, ["gp", "boosting"], ["ours"] if "ours" in scored else [])


WOBBLE = np.array([0.01, -0.01, 0.02, -0.02, 0.0, 0.0])


def test_the_plain_difference_is_that_of_a_paired_t_test_whatever_the_sizes():
    tables = findings_of([5, 9, 200, 30, 400, 2], gp=0.1 + WOBBLE).tables
    losses, row = tables.by_task["log_loss"].unstack(), tables.summary.loc["gp"]
    expected = stats.ttest_rel(losses["gp"], losses["mixture"]).confidence_interval()
    assert row["difference"] == pytest.approx(0.1)
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("boosting", "winner", "words"),
    [
        (0.05 + WOBBLE, "mixture", "The model beats every pooled baseline"),
        (-0.1 + WOBBLE, "boosting", "boosting beats the model"),
        (WOBBLE, None, "no clear winner"),
        (0.2 + 30 * WOBBLE, None, "no clear winner"),  # the worst, but not surely so
    ],
)
def test_the_verdict_follows_the_intervals(boosting, winner, words):
    named, verdict = findings_of(boosting=boosting).verdict()
    assert named == winner
    assert words in verdict
    assert f"boosting minus the model, is {boosting.mean():+z.4f}" in verdict


def test_tiny_tasks_do_not_decide_the_verdict():
    rivals = np.array([*(0.05 + WOBBLE), -0.5, -0.4, -0.3, 0.1])
    findings = findings_of([1000] * 6 + [1, 2, 1, 1], gp=rivals, boosting=rivals)
    assert findings.tables.summary.loc["gp", "difference"] < 0
    assert findings.tables.summary.loc["gp", "weighted_difference"] == pytest.approx(0.05, abs=2e-3)
    assert findings.verdict()[0] == "mixture"


@pytest.mark.parametrize("sizes", [[200], [200] * 4, [200] * 3 + [1] * 10])
@pytest.mark.parametrize("rival", [0.2, -0.2])
def test_too_few_tasks_name_no_winner_however_clear(sizes, rival):
    findings = findings_of(sizes, gp=rival, boosting=rival, batch=rival)
    winner, verdict = findings.verdict()
    assert winner is None
    assert "too few tasks to tell" in verdict
    assert findings.better_rule() == []
    assert "nan" not in verdict + findings.on_average(0.5) + findings.at_new_task()


@pytest.mark.parametrize(
    ("ours", "winner", "words"),
    [
        (0.1, "mixture", "the model beats 'ours'"),
        (0, None, "neither the model nor 'ours' is clearly better"),
        (-0.1, "ours", "'ours' beats the model"),
    ],
)
def test_a_supplied_baseline_is_judged_apart_from_pooling(ours, winner, words):
    named, verdict = findings_of(ours=ours + WOBBLE).verdict()
    assert named == winner
    assert verdict.startswith("The model beats every pooled baseline")
    assert words in verdict


def test_only_a_clearly_better_gating_rule_is_noted():
    (note,) = findings_of(batch=WOBBLE - 0.1, map=0.1).better_rule()
    assert "'batch' beats" in note
    assert findings_of(batch=WOBBLE - 0.001).better_rule() == []


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (1, "are right on average"),
        (0.8, "are too low on average"),
        (1.3, "are too high on average"),
        ([0.6, 1.4] * 3, "not clearly too high or too low"),
    ],
)
def test_the_second_sentence_says_which_way_the_model_errs(factor, words):
    assert words in findings_of([600] * 6, factor).on_average(0.5)


def test_right_risks_in_tiny_tasks_are_not_called_low_though_their_pool_is_biased():
    findings = findings_of([10] * 500)
    pooled = findings.tables.heterogeneity.loc["mixture"]
    assert pooled.loc["observed_expected", "low"] > 1
    assert "are right on average" in findings.on_average(0.5)
    own = findings.tables.by_task.xs("mixture", level="method")
    left_out, biased = pooling_notes(OUTCOME, own, pooled)
    assert f"{own['calibration_slope'].isna().sum()} for calibration slope" in left_out
    assert "4 events" in biased


def test_the_third_sentence_and_a_note_show_tasks_that_differ():
    findings = findings_of([2000] * 6, [0.7, 1, 1, 1, 1, 1.4])
    row = findings.tables.heterogeneity.loc["mixture"].loc["observed_expected"]
    assert row["new_low"] < 1 / 1.4 < 1 / 0.7 < row["new_high"]
    assert f"expected from {row['new_low']:.2f} to {row['new_high']:.2f}" in findings.at_new_task()
    (note,) = miscalibrated_note(findings.tables.by_task.xs("mixture", level="method"))
    assert "in 2 tasks: 't0' (1.4" in note
    assert "No range can be given" in findings_of([200] * 2).at_new_task()


@pytest.mark.parametrize(
    ("measure", "loss", "value", "text"),
    [
        ("difference", 0.5, -1e-9, "+0.0000"),
        ("calibration_slope", 0.5, -0.001, "0.00"),
        ("crps", 52_300, 52_300.4, "52,300"),
        ("crps", 2e-5, 2.341e-5, "0.0000234"),
    ],
)
def test_figures_suit_the_outcomes_units_and_zero_has_no_minus(measure, loss, value, text):
    assert format(value, number_format(measure, loss)) == text
