"""What a fit estimates: splits, ties, formulas and priors."""
