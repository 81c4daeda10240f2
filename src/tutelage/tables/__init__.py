"""Reading and writing users' files.

A file becomes a grid of cells (`formats`), then a `Table` with a header (`reading`), then typed
columns (`columns`), then the rows that a model takes (`training`, `matching`). A `ValueError` names
the file, the place and the fix; whatever is repaired on the way is told in a warning.
"""
