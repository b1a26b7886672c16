"""The HTTP API under /api/v1, with which a learning platform needs no MQTT."""
