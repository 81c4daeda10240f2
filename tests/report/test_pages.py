from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tutelage import CMTMCClassifier, MetaGPClassifier, evaluate
from tutelage.datasets import make_toy_one
from tutelage.report import Table, teaching
from tutelage.report.evaluation import DemoCase, demo_page
from tutelage.report.inspection import inspection_page
from tutelage.report.teaching import TaskLesson, lesson_part, lessons_page, teaching_page
from tutelage.teaching import BetaBernoulli, Lesson, teach

FIGURES = {"evaluation": 8, "inspection": 6, "lessons": 1, "demo": 6, "teaching": 3}
SVG, CSV = "data:image/svg+xml;", "data:text/csv;"


class Parsed(HTMLParser):
    """A page's tags and addresses, its heading, and the rows of its tables."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.rows, self.heading, self.inside = set(), [], [], "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.inside = tag
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.inside = None

    def handle_data(self, text):
        if self.inside == "h1":
            self.heading += text
        elif self.inside in ("td", "th"):
            self.rows[-1][-1] += text

    def figure_texts(self):
        images = (b64decode(url.split(",")[1]) for url in self.addresses if url.startswith(SVG))
        return [set(ElementTree.fromstring(image).itertext()) for image in images]

    def downloads(self):
        files = (b64decode(url.split(",")[1]) for url in self.addresses if url.startswith(CSV))
        return [pd.read_csv(BytesIO(file)) for file in files]

    def row(self, first_cell):
        """The first row that starts so, by the first table's header."""
        cells = next(row for row in self.rows if row[0] == first_cell)
        return dict(zip(self.rows[0], cells, strict=True))


@pytest.mark.parametrize("kind", FIGURES)
def test_a_page_needs_no_other_file_and_keeps_text_as_text(pages, site, kind):
    parsed = Parsed(pages[kind])
    assert all(url.startswith((SVG, CSV, "#")) for url in parsed.addresses)
    assert len(parsed.figure_texts()) == FIGURES[kind]
    assert not parsed.tags & {"marquee", "script", "link"}
    assert any(site.markup in row for row in parsed.rows)
    assert parsed.heading.endswith(".")


def test_figures_spell_names_as_they_were_given(pages, site):
    names = {site.markup, r"$\frac{1$", "北京 مستشفى", "{{ 7 * 7 }}"}
    assert names <= Parsed(pages["evaluation"]).figure_texts()[-1]


def test_the_evaluation_opens_with_its_verdict_and_gives_its_scores(pages, site):
    parsed, scores = Parsed(pages["evaluation"]), site.evaluation.summary.loc["pooled boosting"]
    assert parsed.heading == site.evaluation.verdict
    row = parsed.row("pooled boosting")
    shown = [float(row[name]) for name in ("log loss", "difference", "AUC")]
    expected = scores[["log_loss", "difference", "auc"]]
    assert shown == pytest.approx(list(expected), abs=5e-4)


def test_the_evaluation_explains_every_method_and_score(pages):
    parsed = Parsed(pages["evaluation"])
    (_, *columns), *rows = parsed.rows[:10]
    for term in (*columns, *(row[0] for row in rows)):
        assert f"<dt>{term}</dt>" in pages["evaluation"]


def test_the_evaluations_tables_download_unrounded(pages, site):
    result = site.evaluation
    tables = result.summary, result.heterogeneity, result.by_task
    for found, table in zip(Parsed(pages["evaluation"]).downloads(), tables, strict=True):
        np.testing.assert_allclose(found[table.columns], table, rtol=1e-12)


def test_the_inspection_opens_with_a_novel_task(pages, site):
    parsed = Parsed(pages["inspection"])
    assert parsed.heading.startswith(f"Do not trust the predictions for {site.markup!r}")
    row = parsed.row(site.markup)
    assert (row["rows"], row["known"], row["novel"]) == ("30", "no", "yes")
    assert row["differs"].startswith("x2")
    assert "too few source tasks to calibrate" in pages["inspection"]


def test_rows_with_no_id_are_named_in_the_diagnosis(site):
    parsed = Parsed(inspection_page(site.model, site.X.assign(task=None)))
    assert parsed.row("(no id)")["rows"] == "30"


@pytest.mark.parametrize(
    ("with_data", "words"), [(False, "learned from 1 task"), (True, "no test of novelty")]
)
def test_the_published_model_with_one_source_has_a_page(site, with_data, words):
    model = CMTMCClassifier(task="task", random_state=0).fit(site.X, site.y)
    assert words in Parsed(inspection_page(model, site.X if with_data else None)).heading


def test_lessons_are_set_against_the_median_of_random_rows(monkeypatch):
    monkeypatch.setattr(teaching, "MOST_TASKS", 1)
    lesson = Lesson(examples=None, loss=0.1, losses=np.array([0.5, 0.2, 0.1]), posterior=None)
    rows, random = pd.DataFrame({"step": ["007", "b", "c"]}), np.outer([0.2, 0.3, 0.9], [3, 2, 1])
    good = TaskLesson("good", lesson, rows, random)
    html = lessons_page([good, replace(good, task="poor", random_losses=random / 10)])
    parsed = Parsed(html)
    assert "in 1 of 2 tasks" in parsed.heading
    assert parsed.rows[1:3] == [
        ["good", "3", "0.1000", "0.3000", "2"],
        ["poor", "3", "0.1000", "0.0300", ""],
    ]
    assert parsed.rows[4] == ["1", "0.5000", "007"]
    assert "Not shown: 1 more task." in html


def test_repeated_examples_are_tallied(pages, site):
    assert Parsed(pages["teaching"]).rows[1:3] == [[site.markup, "8"], ["$", "2"]]


@pytest.mark.parametrize(
    ("size", "words"), [(0, "is to show nothing."), (1, "1 example, and beats 2 of 3 random sets")]
)
def test_the_teaching_finding_counts_no_tie_as_a_win(size, words):
    learner = BetaBernoulli(1, 1)
    lesson = teach(learner, 0.9, size=size)
    random, examples = lesson.impedance + np.array([0, 1, np.inf]), pd.DataFrame(lesson.examples)
    part = lesson_part(learner, 0.9, lesson, random, examples=examples)
    html = teaching_page(learner, part)
    assert words in Parsed(html).heading


def test_a_long_table_counts_the_rows_that_it_leaves_out():
    table = Table.of(pd.DataFrame({"n": range(1200)}))
    assert (len(table.rows), table.left_out) == (1000, 200)


def test_control_codes_are_spelt_out(site):
    html = inspection_page(site.model, site.X.assign(task="a\x1b[2J\u202e\x00b"))
    assert r"a\x1b[2J\u202e\x00b" in html
    assert not set("\x1b\u202e\x00") & set(html)


def test_the_demo_opens_with_the_share_by_which_the_model_is_better(site):
    X, y = make_toy_one(rows_per_task=60, random_state=0)
    result = evaluate(MetaGPClassifier("task", random_state=0), X, y, cv=3)
    best = result.summary.loc[list(result.baselines)].sort_values("log_loss").iloc[0]
    heading = Parsed(demo_page([DemoCase("Toy", "", result, site.model, site.X)])).heading
    assert heading.endswith(f"error is {best['difference'] / best['log_loss']:.0%} lower on Toy.")
