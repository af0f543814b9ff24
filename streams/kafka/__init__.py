"""The log in Kafka: its topics, and reading and writing them."""
