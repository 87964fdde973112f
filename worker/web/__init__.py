"""`pbv serve`: the HTTP API, and the explorer's page."""
