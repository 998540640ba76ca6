"""Simulated memory: buffers, and views of them."""
