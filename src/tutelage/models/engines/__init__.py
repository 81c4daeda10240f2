"""What a fitted estimator holds besides its table: trees of frozen records that can predict.

`meta` is that of the default models, and `coupled` that of the published one.
"""
