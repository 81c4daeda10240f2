"""The benchmark of numbers and counts."""

from joblib import Memory

from benchmarks.folds import comparison
from benchmarks.numbers import amounts, labels, noise, quality, sleep, speed
from benchmarks.numbers.tables import COUNTS, NUMBERS

PARTS = {
    "quality": quality,
    "noise": noise,
    "amounts": amounts,
    "labels": labels,
    "sleep": sleep,
    "speed": speed,
}

if __name__ == "__main__":
    options = comparison(__doc__, (*NUMBERS, *COUNTS))
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    given = options.parse_args()
    given.cache = Memory(given.cache, verbose=0).cache
    for part in given.parts:
        PARTS[part].report(given)
