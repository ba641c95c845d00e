"""Reports, and the sections and figures that they are built from."""
