"""Kernels for linked tables: joins, aggregates and their search."""
