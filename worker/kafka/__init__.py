"""Clients, topics and offsets: what the worker and the client both need from Kafka."""
