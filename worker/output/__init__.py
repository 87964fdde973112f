"""Replies as people and spreadsheets read them."""
