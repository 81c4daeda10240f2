"""Everything that knows Dask: a table that no process holds whole, and work on a cluster.

Dask is optional, so other packages import these modules only when they are given such work.
"""
