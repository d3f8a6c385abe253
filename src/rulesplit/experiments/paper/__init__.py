"""What only the paper's experiments need: Table 1's baselines, and the maps for its figures."""
