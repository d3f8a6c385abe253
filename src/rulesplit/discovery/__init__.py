"""The scikit-learn estimator, and counting, describing and choosing the rules of a table."""
