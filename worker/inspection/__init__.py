"""`pbv inspect`: what a sample of records holds, and the options that probably fit it."""
