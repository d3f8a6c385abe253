"""Encoding tables, images and texts as the numbers that rules take as input."""
