"""Triton's encodings as values, and the cards that it compiles for."""
