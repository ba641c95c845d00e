"""Hierarchical Bayes, by NUTS."""
