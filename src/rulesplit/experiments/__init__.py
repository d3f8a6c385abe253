"""One run from start to end: build, train, score and write the folder."""
