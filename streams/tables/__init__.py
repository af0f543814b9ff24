"""The tables on which questions about the past are asked, and how they follow from the log's changes."""
