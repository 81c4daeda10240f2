"""A table that no process holds whole: its parts, a sample that stands for it, and its shards.

This folder needs Dask, so other modules import it only when they are given work for a cluster.
"""
