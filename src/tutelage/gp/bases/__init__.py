"""The bases: maps from a row to features, in which each latent function is linear."""
