"""The work of `teach` and `lesson`, which loads only when one of them runs."""
