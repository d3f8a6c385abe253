"""The scikit-learn estimators, and the folders that they are saved in."""
