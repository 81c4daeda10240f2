"""Prediction: reading a task, weighing the experts for it, and the mixture that results.

Probabilities, quantiles and intervals are all computed from that mixture.
"""
