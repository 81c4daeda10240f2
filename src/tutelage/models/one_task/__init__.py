"""The default model at one task: held fixed, explained, and asked what to label.

These turn frames into calls to `gp.answers`, and its arrays into what users get.
"""
