"""Plans the vreg ops that move elements to given positions."""
