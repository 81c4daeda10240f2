"""The algorithms that find a lesson. Each takes a `Problem`, and none imports a learner."""
