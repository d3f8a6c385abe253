"""Proposing, validating and selecting the rules of a table, or of an encoder's features."""
