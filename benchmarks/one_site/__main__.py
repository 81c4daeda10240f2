"""Every part of the one-site benchmark."""

from benchmarks.one_site import coverage, explanations, many_labels, serving, suggestions
from benchmarks.one_site.options import run

if __name__ == "__main__":
    run(*(part.report for part in (serving, explanations, coverage, suggestions)))
    many_labels.main()
