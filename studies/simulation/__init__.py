"""Simulated cohorts, and predictive checks."""
