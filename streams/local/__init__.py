"""Everything on one machine: the private Kafka broker and the demo."""
