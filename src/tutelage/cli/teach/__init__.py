"""What `teach` and `lesson --learner` need: a spec or an estimator, its columns and its results."""
