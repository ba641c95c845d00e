"""Cohorts, recovery, power, agents against humans, and reports."""
