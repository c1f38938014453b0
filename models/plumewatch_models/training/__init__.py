"""A training run, and grids of runs."""
