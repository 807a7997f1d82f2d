"""A fitted model as one SQL query."""
