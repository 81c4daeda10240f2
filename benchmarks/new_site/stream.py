"""A new patient's beats, predicted one at a time once some unlabelled ones have been seen."""

import numpy as np
import pandas as pd

from benchmarks.folds import loss, print_table, row_losses
from benchmarks.new_site.sites import Fitted, Rows, fitted_folds, new_sites, run, timed

SET = "arrhythmia_fft"
SEEN = 200


def stream_once(fitted: Fitted, site: Rows) -> dict[str, float]:
    model, later = fitted.model, site.take(slice(SEEN, None))
    primed = model.adapt(site.X.iloc[:SEEN]).set_params(reading="single")
    calls = [timed(primed.predict_proba, later.X.iloc[[row]]) for row in range(len(later.y))]
    singly, seconds = zip(*calls, strict=True)
    together = model.predict_proba(site.X)[SEEN:]
    return {
        "whole batch": row_losses(together, model.classes_, later.y).mean(),
        "one at a time": row_losses(np.vstack(singly), model.classes_, later.y).mean(),
        "one at a time, unprimed": loss(model, later.X.assign(task=None), later.y),
        "median latency, ms": 1000 * np.median(seconds),
    }


def report(given) -> None:
    print(
        f"### One row at a time\n\nLog loss on a patient's other beats, after {SEEN} unlabelled "
        "ones. The target is a ratio of at most 1.05.\n"
    )
    sites = new_sites(fitted_folds(given.data, SET, given.seed), SEEN)
    mean = pd.DataFrame(stream_once(*site) for site in sites).mean()
    mean["over whole batch"] = mean["one at a time"] / mean["whole batch"]
    print_table(mean.to_frame(SET).T)


if __name__ == "__main__":
    run(report)
