"""One run from start to end: its folder, lock, scores, loggers and sweep record."""
