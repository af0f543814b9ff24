"""The pure core: records in, series out. No I/O and no clock."""
