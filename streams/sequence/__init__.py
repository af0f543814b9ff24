"""The sequencer: records in, changes out. It decides what counts, and knows no metric."""
