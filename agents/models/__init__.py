"""The built-in models, and the parts that can be added to any model."""
