"""Files, progress and array types, shared by every layer."""
