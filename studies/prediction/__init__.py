"""Cross-validation of models, networks and anything else that predicts choices."""
