"""What every search shares: its goal, threads, the store of found patterns, and their order."""
