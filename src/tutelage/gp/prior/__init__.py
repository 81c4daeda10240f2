"""What is believed before any label: bases for the functions, and the covariance between tasks.

The priors on their hyperparameters are here too.
"""
