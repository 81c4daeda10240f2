"""Generated tables of the kind that suits boosting.

Tasks hardly differ, a few of many mixed columns matter, and the label follows sharp thresholds.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.folds import read_table

TASKS = 16
ROWS = 600


def customers(rng: np.random.Generator) -> pd.DataFrame:
    n = TASKS * ROWS
    columns = {
        "task": np.repeat([f"branch {j}" for j in range(TASKS)], ROWS),
        "age": rng.integers(18, 80, n),
        "income": rng.lognormal(10.5, 0.6, n).round(),
        "tenure": rng.exponential(30, n).round(),
        "debt_share": rng.beta(2, 4, n),
        "calls": rng.poisson(2, n),
        "score": np.where(rng.random(n) < 0.1, np.nan, rng.normal(650, 80, n).round()),
        "plan": rng.choice(["monthly", "annual", "two-year"], n, p=[0.5, 0.3, 0.2]),
        "channel": rng.choice(["web", "shop", "phone", "partner", "post"], n),
        "region": rng.choice(list("ABCDEFGHIJKL"), n),
        "paperless": rng.random(n) < 0.6,
    }
    columns |= {f"usage_{i}": rng.gamma(1 + i, 10, n) for i in range(6)}
    columns |= {f"index_{i}": rng.normal(size=n) for i in range(6)}
    columns |= {f"flag_{i}": rng.choice(["yes", "no"], n) for i in range(3)}
    return pd.DataFrame(columns)


def churn(t: pd.DataFrame):
    """Thresholds that add up."""
    return -2.5 + 2.5 * (t.tenure < 12) + 2 * (t.calls > 3) + 1.5 * (t.plan == "monthly")


def credit(t: pd.DataFrame):
    """Thresholds that act together."""
    risky = (t.debt_share > 0.4) & (t.income < 40_000)
    return -3 + 4 * risky + 3 * (t.score < 580) + 2 * ((t.age < 30) & (t.channel == "web"))


def approval(t: pd.DataFrame):
    """A written rule, followed nearly always."""
    accepted = np.where(t.plan == "monthly", t.income > 45_000, t.debt_share < 0.35)
    return np.where(accepted & (t.age > 25), 4.0, -4.0)


def fraud(t: pd.DataFrame):
    """A rare class, in a band and a corner."""
    corner = (t.usage_1 > 35) & (t.index_0 > 0.5)
    return -4.5 + 3 * t.income.between(20_000, 25_000) + 4.5 * corner + 1.0 * (t.region == "C")


def upsell(t: pd.DataFrame):
    """Thresholds on top of a smooth trend."""
    either = (t.index_1 > 0.3) ^ (t.age > 50)
    return -1.5 + 0.8 * t.index_0 + 2.5 * either + 1.5 * (t.usage_3 > 55)


def pricing(t: pd.DataFrame):
    """Several bands of the same columns."""
    bands = 3 * t.age.between(30, 42) + 3 * (t.age > 67) - 3 * t.index_2.between(-0.3, 0.3)
    return -1.5 + bands + 2 * (t.debt_share > 0.45)


def triage(t: pd.DataFrame):
    """A tree, whose branches cut the same columns in different places."""
    young = np.where(t.index_0 > -0.4, (t.income > 30_000) ^ (t.calls > 2), t.index_3 > 0.5)
    old = np.where(t.income > 45_000, t.index_0 > 0.6, (t.index_3 > -0.5) ^ (t.age > 62))
    return np.where(np.where(t.age < 45, young, old), 3.0, -3.0)


def policy(t: pd.DataFrame):
    """A rule with no exceptions."""
    met = (t.index_0 > 0.25) & (t.income > 27_000) | (t.debt_share < 0.17) & (t.plan != "annual")
    return np.where(met | (t.index_4 > 1.5), 20.0, -20.0)


def scorecard(t: pd.DataFrame):
    """Many small rules, on columns of every kind."""
    rules = [
        (t.age > 55) & (t.plan == "annual"),
        (t.tenure < 8) & (t.index_1 > 0),
        (t.debt_share > 0.5) | (t.calls > 4),
        (t.usage_2 > 30) & (t.flag_0 == "yes"),
        t.region.isin(list("ABC")) & (t.income > 40_000),
        t.score.isna() | (t.score < 560),
        t.index_2.between(-0.5, 0.2) & (t.channel != "web"),
        (t.index_3 > 0.4) & (t.index_4 < 0.3) & (t.usage_0 > 4),
    ]
    return -0.5 + sum((-1) ** k * 1.8 * rule for k, rule in enumerate(rules))


def idle_columns(rng: np.random.Generator, table: pd.DataFrame) -> pd.DataFrame:
    """The table widened to seventy features. Some of the new ones echo those that matter."""
    n = len(table)
    echoed = ("age", "income", "debt_share", "index_0", "tenure")
    more = {f"near_{c}": table[c] + table[c].std() * rng.normal(size=n) for c in echoed}
    more |= {f"spend_{i}": rng.lognormal(3, 1, n).round(2) for i in range(12)}
    more |= {f"visits_{i}": rng.poisson(1 + i, n) for i in range(8)}
    more |= {f"rating_{i}": np.where(rng.random(n) < 0.2, np.nan, rng.random(n)) for i in range(8)}
    more |= {f"code_{i}": rng.choice(list("abcdefgh")[: 2 + i % 7], n) for i in range(12)}
    return table.assign(**more)


NARROW = {
    rule.__name__: rule
    for rule in (churn, credit, approval, fraud, upsell, pricing, triage, policy)
}
WIDE = {f"wide_{rule.__name__}": rule for rule in (credit, fraud, triage, scorecard)}
RULES = NARROW | WIDE


def business_table(name: str, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng([seed, list(RULES).index(name)])
    table = idle_columns(rng, customers(rng)) if name in WIDE else customers(rng)
    log_odds = RULES[name](table) + np.repeat(rng.normal(0, 0.15, TASKS), ROWS)
    return table.assign(label=rng.random(len(table)) < expit(log_odds))


def table_of(data, name: str, seed: int) -> pd.DataFrame:
    return business_table(name, seed) if name in RULES else read_table(data, name)
