"""Frames to arrays: features, outcomes, task ids and weights.

Input is validated here, once, so that the numerical code can trust what it is given.
"""
