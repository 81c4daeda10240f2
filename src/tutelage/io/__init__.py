"""Users' files as the rows that a model takes: `formats` gives cells, and the rest gives values.

What a file leaves open, such as its decimal mark, is settled here or refused. A `ValueError` names
the file, the place and the fix. Each repair is reported in a warning.
"""
