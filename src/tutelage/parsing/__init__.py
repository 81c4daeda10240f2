"""How text spells numbers, dates, times and names, for frames and for files alike.

These functions never guess a decimal mark or a date order: the caller names it.
"""
