"""The estimators: the scikit-learn protocol around the numerics, and saving and loading.

`base` is what all share, `cmtmc` the published model, and `meta_gp` the default ones.
"""
