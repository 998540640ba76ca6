"""Where elements sit in memory and in vregs: immutable values, with no IR in them."""
