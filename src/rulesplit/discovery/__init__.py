"""The scikit-learn estimator, and descriptions of the rules that it finds."""
