"""Outcomes that are numbers or counts: from the user's values to latent ones, and back.

Classes, the third kind of outcome, are in `preprocessing.labels`.
"""
