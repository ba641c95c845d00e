"""The two papers' analyses."""
