"""Likelihoods, estimators, designs and model comparison."""
