"""One module for each group of measurements. A row is a function from a `Rig` to `Result`s."""
