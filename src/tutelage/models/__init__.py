"""The estimators, and what stands between a table and the numerics."""
