"""The statistics of a validation, from arrays. They know no kind of outcome."""
