"""The published model: its estimator, and its fitted state."""
