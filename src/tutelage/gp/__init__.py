"""Gaussian-process numerics: arrays in, records out."""
