"""Recovery and power."""
