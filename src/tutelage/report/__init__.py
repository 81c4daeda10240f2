"""Self-contained HTML pages. Each function returns one page's text, which opens with a finding."""

from tutelage.report.demo import DemoCase, demo_page
from tutelage.report.evaluation import evaluation_page
from tutelage.report.inspection import inspection_page
from tutelage.report.teaching import (
    TaskLesson,
    estimator_lesson_page,
    groups_page,
    lesson_part,
    lessons_page,
    teaching_page,
)

__all__ = [
    "DemoCase",
    "TaskLesson",
    "demo_page",
    "estimator_lesson_page",
    "evaluation_page",
    "groups_page",
    "inspection_page",
    "lesson_part",
    "lessons_page",
    "teaching_page",
]
