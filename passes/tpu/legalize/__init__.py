"""Rewrites logical ops into the few forms that have a lowering on the chip."""
