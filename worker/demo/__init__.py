"""Generated data: a shop for `pbv demo` and the Compose stack, and files for the walk-throughs."""
