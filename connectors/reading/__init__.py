"""From columns as people write them to a batch: one logic for files, Kafka records and tables."""
