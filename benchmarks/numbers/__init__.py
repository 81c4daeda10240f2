"""Numbers and counts: quality at new tasks, with and without labels, and speed."""
