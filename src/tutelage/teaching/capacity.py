"""Limits on the size of a problem, so that one too large fails at once with a message."""

EXAMPLES = 5_000_000
NUMBERS = 100_000_000  # in all the examples of a lesson
SUBSETS = 10_000  # more than this are searched, not enumerated
STATISTICS = 500  # for the general optimiser, which serves effort functions and users' families
DIMENSIONS = 1_000  # of a covariance matrix
DRAWS = 1_000_000


def require_room(size: float, width: int = 1, what: str = "examples") -> None:
    """Refuse a lesson of `size` examples, each of `width` numbers, if it is too large to hold."""
    most = min(EXAMPLES, NUMBERS // width)
    if not size <= most:
        raise ValueError(
            f"The lesson would take more than {most:,} {what}, which is the limit here. "
            "Ask for fewer: a higher cost, a smaller size or a wider tolerance."
        )
