"""Turning the rules that a search chose into findings: scores, sketches and examples."""
