"""A finished fit: its tables, contrasts, comparisons and file."""
