"""What is asked of a fitted model beyond a prediction.

Why, how sure, what to label next, how the sources differ, and whether a task is like them.
"""
