"""The commands. Each parses its options and calls into one of the other packages."""
