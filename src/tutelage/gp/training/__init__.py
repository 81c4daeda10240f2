"""Learning what inference takes as given: hyperparameters, thresholds and mixture weights.

The first two are learned from the evidence, and the weights on held-out sources.
"""
