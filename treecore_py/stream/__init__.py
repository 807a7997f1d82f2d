"""A tree that learns from a stream of rows, and keeps none but a small sample."""
