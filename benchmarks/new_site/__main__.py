"""Every part of the new-site benchmark."""

from benchmarks.new_site import labels, large_pool, lessons, novelty, stream, toy
from benchmarks.new_site.sites import run

if __name__ == "__main__":
    run(*(part.report for part in (labels, stream, toy, novelty, lessons, large_pool)))
