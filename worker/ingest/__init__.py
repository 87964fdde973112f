"""From the input topic into the PBVs of the partitions that this worker owns."""
