"""Hydra configs, installed as `rulesplit.conf`."""
