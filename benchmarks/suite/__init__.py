"""The asv benchmarks, and the data that they share with the comparisons."""
