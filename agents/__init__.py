"""Learning rules, and agents that act and update by them."""
