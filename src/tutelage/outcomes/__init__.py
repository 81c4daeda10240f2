"""The kinds of outcome: `base` says what each must do, and each has a module of its own."""
