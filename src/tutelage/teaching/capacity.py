"""Limits on the size of a problem, so that one too large fails at once with a message."""

EXAMPLES = 5_000_000
NUMBERS = 100_000_000  # in all the examples of a lesson
SUBSETS = 10_000  # more than this are searched, not enumerated
STATISTICS = 500  # for the general optimiser, which serves effort functions and users' families
DIMENSIONS = 1_000  # of a covariance matrix
CATEGORIES_WITHIN = 100  # under `within`, whose mass takes a convolution of them all
DRAWS = 1_000_000


def require_room(size: float, width: int = 1, what: str = "examples") -> None:
    """Refuse a lesson of `size` examples, each of `width` numbers, if it is too large to hold."""
    most = min(EXAMPLES, NUMBERS // width)
    if not size <= most:
        raise too_large(most, what)


def too_large(most: int, what: str = "examples") -> ValueError:
    return ValueError(
        f"The lesson would take more than {most:,} {what}, which is the limit here. "
        "Ask for fewer: a higher cost, a smaller size or a wider tolerance."
    )
