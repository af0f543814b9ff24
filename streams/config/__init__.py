"""Reading and checking the files of `--config`."""
