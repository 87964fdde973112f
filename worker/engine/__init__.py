"""Answers requests, and knows no transport. Kafka, files, watches and HTTP all ask it."""
