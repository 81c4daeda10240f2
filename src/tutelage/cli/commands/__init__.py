"""The commands that work on tables and models, one in each module."""
