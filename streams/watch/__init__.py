"""The watcher: from a cluster's API server to the log."""
