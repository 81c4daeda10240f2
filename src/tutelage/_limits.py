"""How large a problem may be. Past these, a quick refusal serves better than a slow failure."""

from numbers import Integral, Real

FEATURES = 5_000  # after categories are spread into indicators
LEVELS = 100_000  # of one column, that have five or more rows
CLASSES = 100
TASKS = 20_000
BASIS = 2_000
TASK_RANK = 16
LESSON_ROWS = 500
SUGGESTED_ROWS = 2_000  # of one task, in one call
MODEL_BYTES = 4 * 2**30  # a model's arrays, in memory or unpacked from its file


def require_at_most(count: int, limit: int, what: str, advice: str) -> None:
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}. {advice}")


def require_count(name: str, value: object, limit: int | None = None) -> None:
    """Refuse an argument that is not a whole number from 1 to the limit."""
    count = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else 0
    if not 1 <= count <= (limit or count):
        span = f"from 1 to {limit:,}" if limit else "from 1 up"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")


def require_coverage(value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"coverage must lie strictly between 0 and 1, as 0.9 does, not {value!r}.")
