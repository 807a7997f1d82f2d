"""Side-by-side runs. Each module is a command: `python -m benchmarks.compare.boosting`."""
