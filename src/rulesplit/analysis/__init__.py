"""Describing fitted rules, explaining their answers, and choosing among them."""
