"""Agents to hold others against, from random play to the ideal observer."""
