"""The PBV in the compacted topic: its format, what is live in it, reading and writing."""
