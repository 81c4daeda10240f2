"""Users' files as the rows that a model takes: `formats` gives cells, and `columns` gives values.

A `ValueError` names the file, the place and the fix. Each repair is reported in a warning.
"""
