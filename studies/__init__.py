"""Cohorts, recovery, power, agents against humans, the papers, and reports."""
