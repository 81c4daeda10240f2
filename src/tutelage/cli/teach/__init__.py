"""The TOML specs of `tutelage teach`: reading one, solving it and showing the result."""
