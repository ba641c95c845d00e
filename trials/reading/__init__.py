"""From the files that a lab has to the trial table."""
