"""The `teach` command, and the TOML specs that it reads."""
