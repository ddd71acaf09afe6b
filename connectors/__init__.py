"""Files, Kafka, Prometheus, checkpoint stores and the report."""
