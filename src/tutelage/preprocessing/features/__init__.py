"""The feature columns: what each holds, how it is read, and how it becomes the model's inputs.

The schema lists the columns, and the encoder scales them.
"""
