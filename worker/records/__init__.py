"""Turns records into columns."""
