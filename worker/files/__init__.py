"""Reads transactions from the files that people have. `reading.read_file` is the way in."""
