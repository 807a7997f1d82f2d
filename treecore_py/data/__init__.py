"""From users' tables, targets and weights to numbers."""
