"""Hierarchical maximum likelihood."""
