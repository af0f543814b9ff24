"""The log: its topics, and reading and writing it in Kafka and in files."""
