"""The built-in learners. Each holds a belief, updates it, and has any solver that is its alone."""
