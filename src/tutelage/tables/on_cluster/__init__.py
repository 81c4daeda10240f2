"""Parquet files that a Dask cluster's workers read, by the rules of any other table.

A sample settles each column's type here, and the workers then read every row as that type.
"""
