"""Progress bars on standard error, silent unless a caller asks for them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def shown(wanted: bool = True) -> Iterator[None]:
    """Within the block, `track` draws bars."""
    console = Console(stderr=True) if wanted and _display.get() is None else None
    if console is None or not (console.is_terminal or console.is_jupyter):
        yield
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, advancing a bar if one is wanted."""
    with stages(description, total or length_hint(items) or None) as done:
        for item in items:
            yield item
            done()


@contextmanager
def stages(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """A bar, if one is wanted, and the function that advances it."""
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    bar = display.add_task(escape(description), total=total)
    try:
        yield lambda: display.advance(bar)
    finally:
        display.remove_task(bar)
