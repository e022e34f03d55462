"""Building and storing an index."""
