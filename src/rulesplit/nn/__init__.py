"""Plain torch: the members, the scaling of their inputs and the measures of independence."""
