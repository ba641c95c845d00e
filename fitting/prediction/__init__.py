"""What a fit says of trials that it has not seen."""
