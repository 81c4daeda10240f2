"""The best rows and responses for a linear regression, within a ball or a box."""
