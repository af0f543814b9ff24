"""Moving the log into a store, and reading the two together."""
