"""Solvers that choose the sufficient statistics first, and then examples that have them."""
