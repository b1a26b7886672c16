"""A district: several sites on one cluster of RabbitMQ nodes."""
