"""Stands in for numpy in MLIR's `ir.py`, and imports it on first use."""


def __getattr__(name: str) -> object:
    if name.startswith("__"):  # The import system's own questions.
        raise AttributeError(name)
    import numpy

    return getattr(numpy, name)
