"""What the parts share: the tables, one fitted fold of each, and the command line."""

from functools import cache
from pathlib import Path
from time import process_time

from threadpoolctl import threadpool_limits

from benchmarks.folds import Fold, arguments, folds, read_table
from tutelage import MetaGPClassifier, MetaGPRegressor

CLASSES = (
    *("landmine", "arrhythmia_fft", "defects", "school", "rain_australia", "stroke_country"),
    *("vowel_deterding", "activity_wisdm"),
)
FAMILIES = {"king_county": "normal", "parkinsons": "normal", "bikeshare": "count"}


@cache
def first_fold(
    folder: Path, name: str, seed: int
) -> tuple[MetaGPClassifier | MetaGPRegressor, Fold]:
    fold = next(folds(read_table(folder, name), seed))
    model = MetaGPRegressor(family=FAMILIES[name]) if name in FAMILIES else MetaGPClassifier()
    return model.set_params(task="task", reading="batch", random_state=seed).fit(
        fold.X, fold.y
    ), fold


def milliseconds(function, *given, repeats: int = 1) -> float:
    """The mean CPU time of a call."""
    start = process_time()
    for _ in range(repeats):
        function(*given)
    return 1000 * (process_time() - start) / repeats


def run(*reports) -> None:
    given = arguments("One site in use.", (*CLASSES, *FAMILIES))
    with threadpool_limits(1):
        for report in reports:
            report(given)
