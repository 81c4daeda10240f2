"""The statistics of a validation, from arrays: each task's discrimination and calibration, their
random-effects pooling, and the calibration and decision curves."""
