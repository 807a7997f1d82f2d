"""Reviewing a fitted model: proofs of monotonicity, attributions, and other libraries' models."""
