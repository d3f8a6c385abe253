"""Proposing, validating and selecting the rules of a table."""
