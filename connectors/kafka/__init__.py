"""Reading from and writing to Apache Kafka."""

from graphtide.connectors.kafka.publish import publish_edges

__all__ = ["publish_edges"]
