"""What only the paper's experiments need: Table 1, maps, and the published figures."""
