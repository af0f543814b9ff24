"""The programs that kubefold's worker is compared with."""

# A heartbeat that names no source ends each batch of work. A peer stores its time under this key.
MARK = "mark"
