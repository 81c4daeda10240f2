"""A new subject in the sleep study, beside lme4's random intercept and slope."""

import numpy as np
import pandas as pd

from benchmarks.folds import print_table, read_table
from benchmarks.numbers.tables import model_for

DAYS = np.arange(10)
LME4_LINE = 251.405 + 10.467 * DAYS
# From its standard deviations of intercept, slope and noise, leaving out their slight correlation.
LME4_DEVIATION = np.sqrt(24.74**2 + (5.92 * DAYS) ** 2 + 25.59**2)


def report(given) -> None:
    table = read_table(given.data, "sleepstudy")
    model = model_for("sleepstudy", given.seed).fit(table.drop(columns="label"), table["label"])
    new = pd.DataFrame({"task": "new", "Days": DAYS})
    columns = {
        "mean": model.predict(new),
        "lme4's mean": LME4_LINE,
        "deviation": model.predict_quantiles(new, (np.arange(2_000) + 0.5) / 2_000).std(axis=1),
        "lme4's deviation": LME4_DEVIATION,
    }
    print_table(pd.DataFrame(columns, pd.Index(DAYS, name="day")), digits=1)
