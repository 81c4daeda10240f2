"""One site in use: serving, explanations, intervals, and which rows to label."""
