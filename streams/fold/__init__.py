"""A fold: a sequencer that feeds engines, with its checkpoints and snapshots. No I/O and no clock."""
