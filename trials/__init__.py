"""The trial table: its schema, reading it, and public data sets."""
