"""Tasks as text, and language models as their participants."""
