"""Decision trees, forests and boosting that are guaranteed monotone."""
