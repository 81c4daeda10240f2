"""The benchmark of numbers and counts."""

from joblib import Memory

from benchmarks.folds import parser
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
    options = parser(__doc__, (*NUMBERS, *COUNTS))
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--seeds", type=int, default=2, help="how many to average, from --seed")
    options.add_argument("--cache", help="a folder that keeps the peers' predictions")
    given = options.parse_args()
    given.seeds = range(given.seed, given.seed + given.seeds)
    given.cache = Memory(given.cache, verbose=0).cache
    for part in given.parts:
        PARTS[part].report(given)
