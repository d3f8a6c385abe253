"""Counterfactuals, local surrogates and their fidelity, for any classifier. No torch here."""
