"""Frames to arrays: columns, labels, task ids, text matching and scaling.

Input is validated here, once, so that the numerical code can trust what it is given.
"""
