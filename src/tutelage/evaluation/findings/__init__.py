"""From each task's scores to what a reader gets: the tables, the three opening sentences, the
notes, and the tables as text that the commands and reports share."""
