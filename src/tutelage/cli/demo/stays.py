"""The demo's example of a measured outcome: generated days in hospital."""

import numpy as np
import pandas as pd

HOSPITALS, PATIENTS = 12, 50


def make_stays() -> tuple[pd.DataFrame, pd.Series]:
    """Log-normal stays, with a level and an effect of severity that differ between hospitals."""
    rng, rows = np.random.default_rng(0), HOSPITALS * PATIENTS
    hospital = np.arange(rows) // PATIENTS
    X = pd.DataFrame(
        {
            "task": hospital + 1,
            "age": rng.integers(18, 95, rows),
            "severity": rng.uniform(0, 10, rows).round(1),
            "admission": rng.choice(["planned", "emergency"], rows),
        }
    )
    levels, slopes = rng.normal([[0.8], [0.12]], [[0.2], [0.02]], (2, HOSPITALS))[:, hospital]
    logs = levels + slopes * X["severity"] + 0.3 * (X["admission"] == "emergency")
    logs += 0.015 * np.maximum(X["age"] - 60, 0) + rng.normal(0, 0.3, rows)
    return X, np.exp(logs).round(2).rename("label")
