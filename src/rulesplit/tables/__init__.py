"""Reading users' files, and what kind of thing each column holds."""
