"""Choosing among given rows: a greedy search with swaps, enumeration and a lower bound."""
