"""From a table's cells to numbers, dates, times and categories.

What a file leaves open, such as its decimal mark, is settled here or refused.
"""
