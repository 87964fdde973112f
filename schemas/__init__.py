"""The messages on the topics, and the documents generated from them."""
