"""File formats: from a path to a `Table` of cells, and from a frame back to a file."""
