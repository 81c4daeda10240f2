"""Weighing the members, by how they predict rows and sources that are held out.

The gate's temperature and each population's spread are chosen on the same predictions.
"""
