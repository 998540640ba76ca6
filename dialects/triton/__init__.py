"""Triton's dialects, `tt`, `ttg` and `ttng`, and what every stage reads from them."""
