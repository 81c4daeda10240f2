"""The `demo` command, and the data that it writes."""
