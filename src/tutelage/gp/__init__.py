"""The numerics of the Gaussian-process models: arrays in, records out.

Nothing here knows of frames, files or scikit-learn.
"""
