"""Turns a plain-Python rule into machine code. A model's author never needs this folder."""
