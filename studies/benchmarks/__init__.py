"""Agents against humans."""
