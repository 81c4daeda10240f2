"""From a prior and labels to a posterior, by expectation propagation (EP).

One loop serves both the sources' joint posterior and a task's update by a few labels.
"""
