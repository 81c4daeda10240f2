"""How large a problem may be. Past these, a quick refusal serves better than a slow failure."""

FEATURES = 5_000  # after categories are spread into indicators
CLASSES = 100
TASKS = 20_000
MODEL_BYTES = 4 * 2**30  # a model's arrays, in memory or unpacked from its file


def require_at_most(count: int, limit: int, what: str, advice: str) -> None:
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}. {advice}")
