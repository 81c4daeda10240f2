"""A new site, start to finish: adapt to it, know when to distrust it, and teach it.

`python -m benchmarks.new_site DATA_FOLDER` runs every part on the same fitted models.
`python -m benchmarks.new_site.lessons DATA_FOLDER`, and so on, runs one.
"""
