"""How text spells numbers, dates, times of day and durations.

These functions never guess a decimal mark or a date order: the caller names it.
"""
