"""Routing rows through flat trees."""
