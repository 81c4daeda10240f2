"""The page that `tutelage teach --report` writes."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tutelage.cli.teach.run import Solved, SolvedInGroups
from tutelage.report import groups_page, lesson_part, teaching_page

Drawn = TypeVar("Drawn")


def page_of(solved: Solved | SolvedInGroups, name: str) -> str:
    room, by_size = solved.setting.learner, solved.setting.by_size
    if isinstance(solved, Solved):
        return _drawn(partial(teaching_page, name=name, by_size=by_size), solved)
    parts = [_drawn(lesson_part, part) for part in solved.parts]
    return groups_page(
        room, solved.result, solved.whole, parts, solved.pupils(), by_size=by_size, name=name
    )


def _drawn(draw: Callable[..., Drawn], solved: Solved) -> Drawn:
    setting = solved.setting
    return draw(
        setting.learner,
        setting.target,
        solved.lesson,
        solved.random,
        examples=solved.rows(),
        names=setting.columns.names,
        inputs=setting.columns.inputs,
        pupils=solved.pupils(),
    )
