"""The public estimators: parameters, and a few lines that assemble the parts."""
