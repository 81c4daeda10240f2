"""The built-in learners. Each holds a belief, updates it and picks its solver."""
