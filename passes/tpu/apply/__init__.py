"""Rewrites ops with layouts into vreg ops."""
