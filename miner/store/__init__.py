"""The PBV: columns, blocks, compression and windows."""
