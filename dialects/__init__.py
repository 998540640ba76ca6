"""The dialects: their definitions, and Python views of their attributes."""
