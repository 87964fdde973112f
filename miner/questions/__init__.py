"""The questions that a window answers, and their results."""
