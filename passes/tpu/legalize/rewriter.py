"""TRANSITIONAL: use `legalize.driver.RULES`, and delete this file."""

RULES: set[str] = set()
