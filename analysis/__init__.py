"""Behavioural measures, statistics and plots."""
