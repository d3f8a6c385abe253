"""Acting on findings: pick a rule, audit another model, and monitor new rows."""
