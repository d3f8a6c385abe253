"""Arguments and Hydra entry points. Errors become short messages here."""
