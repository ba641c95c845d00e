"""Statistical tests that return tidy tables."""
