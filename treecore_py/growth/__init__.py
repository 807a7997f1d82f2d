"""From rows to trees: binning, growth, leaf values, pruning, projection and ensembles."""
