"""What is asked of a task once it is read, beyond a prediction: why, how sure, and what to label.

Also how the sources differ on the same rows.
"""
