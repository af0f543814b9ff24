"""The worker: Faust agents fold the log into tables, and the web view exports them."""
