"""Logged choices, tied to a model's compiled kernels."""
