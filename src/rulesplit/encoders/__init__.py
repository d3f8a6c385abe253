"""From raw things to the numbers that a rule reads."""
