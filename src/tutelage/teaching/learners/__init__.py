"""The built-in learners, one to a file. Each holds a belief, updates it and picks its solver."""
