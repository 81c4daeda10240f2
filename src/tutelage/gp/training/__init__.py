"""Learning the hyperparameters on a sample, from the evidence, and then the experts on all rows.

The last sweeps are sharded by task, among threads or the workers of a cluster.
"""
