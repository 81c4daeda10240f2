"""Run the chosen parts, and print a Markdown table for each."""

import argparse
import os
from pathlib import Path

from benchmarks.speed import parts

PARTS = {
    "variational": parts.variational,
    "exact": parts.exact,
    "million": parts.million,
    "batch": parts.batch,
    "growth": parts.growth,
    "corners": parts.corners,
    "cores": parts.cores,
    "sweep": parts.sweep,
    "startup": parts.startup,
}
THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds landmine.csv.gz")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--threads", type=int, default=1, help="for every method (default: 1)")
    parser.add_argument("--scale", type=float, default=1, help="shrink the data, for a quick check")
    parser.add_argument("--against", type=Path, help="the src folder of a checkout, for corners")
    options = parser.parse_args()
    # Each measurement's process inherits these before it loads any numerical library.
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(options.threads)))
    print(f"Threads for every method: {options.threads}.\n")
    for name in options.parts:
        print(f"### {name}\n", flush=True)
        PARTS[name](options)


if __name__ == "__main__":
    main()
