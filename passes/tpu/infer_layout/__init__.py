"""Choosing a layout for every vector, and making the disagreements visible."""
