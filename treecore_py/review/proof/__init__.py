"""The steps of `verify_monotone`. None of them shares code with the fitting that they check."""
