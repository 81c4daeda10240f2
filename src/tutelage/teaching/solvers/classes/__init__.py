"""What a class of pupils needs beyond the solvers for one learner, mostly for its worst pupil."""
