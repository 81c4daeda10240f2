"""How text spells numbers, dates, times and names, for frames and for files alike.

Nothing here guesses a decimal mark or a date order.
"""
