"""Gradient boosting: losses, one round's trees, and how many rounds to run."""
