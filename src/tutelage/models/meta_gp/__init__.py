"""The default estimators, and a module for each thing that they do.

That is fitting, adapting, diagnosing and choosing lessons.
"""
