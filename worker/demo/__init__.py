"""A generated shop, and the tour that `pbv demo` gives of it."""
