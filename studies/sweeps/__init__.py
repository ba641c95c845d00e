"""Many simulated studies, on local cores or a cluster, saved as they go."""
