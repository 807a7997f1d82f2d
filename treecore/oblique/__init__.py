"""Oblique splits: weighted sums of columns, and the search for their weights."""
